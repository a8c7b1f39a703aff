package path

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"math"
)

// Two things of our own travel beside QUIC. Integers are big-endian.
//
// Every QUIC packet and probe ends with a trailer:
//
//	u16 number of this UDP packet
//	u16 number of the last one received
//	u8  share of the receiver's recent packets that were lost, in 255ths
//
// A probe asks for or gives a sign of life, and may move the route:
//
//	u8  probeMark
//	u8  flags: 1 asks for an answer, 2 sent through the sender's relay
//	8   tag of the receiver's token
//	u64 counter, rising
//	u32 last search that the sender has finished
//	16  HMAC-SHA-256 of the above, keyed by the receiver's token, then the sender's
const (
	trailerSize = 5
	probeMark   = 8
	probeSigned = 22
	probeSize   = probeSigned + 16

	flagAsks    = 1
	flagRelayed = 2
)

// token is a secret that a link makes for itself and signals to the peer. A new
// token means that the peer's end has started afresh.
type token [32]byte

// Tag is the public part of a token.
type Tag [8]byte

func (t token) tag() Tag { return Tag(t[:len(Tag{})]) }

type trailer struct {
	number, echo uint16
	loss         float64
}

func (t trailer) append(packet []byte) []byte {
	packet = binary.BigEndian.AppendUint16(packet, t.number)
	packet = binary.BigEndian.AppendUint16(packet, t.echo)
	return append(packet, byte(math.Round(t.loss*255)))
}

// cutTrailer needs at least trailerSize bytes.
func cutTrailer(packet []byte) ([]byte, trailer) {
	body, end := packet[:len(packet)-trailerSize], packet[len(packet)-trailerSize:]
	return body, trailer{binary.BigEndian.Uint16(end), binary.BigEndian.Uint16(end[2:]), float64(end[4]) / 255}
}

type probe struct {
	asks, relayed bool
	counter       uint64
	finished      uint32
}

func isProbe(packet []byte) bool {
	return len(packet) == probeSize+trailerSize && packet[0] == probeMark
}

func probeTag(packet []byte) Tag { return Tag(packet[2:]) }

func (p probe) encode(receiver, sender token) []byte {
	body := append(make([]byte, 0, probeSize), probeMark, 0)
	if p.asks {
		body[1] |= flagAsks
	}
	if p.relayed {
		body[1] |= flagRelayed
	}
	body = append(body, receiver[:len(Tag{})]...)
	body = binary.BigEndian.AppendUint64(body, p.counter)
	body = binary.BigEndian.AppendUint32(body, p.finished)
	return append(body, probeMAC(body, receiver, sender)...)
}

func parseProbe(body []byte, receiver, sender token) (probe, bool) {
	if len(body) != probeSize || !hmac.Equal(body[probeSigned:], probeMAC(body[:probeSigned], receiver, sender)) {
		return probe{}, false
	}
	return probe{
		asks:     body[1]&flagAsks != 0,
		relayed:  body[1]&flagRelayed != 0,
		counter:  binary.BigEndian.Uint64(body[10:]),
		finished: binary.BigEndian.Uint32(body[18:]),
	}, true
}

func probeMAC(signed []byte, receiver, sender token) []byte {
	mac := hmac.New(sha256.New, append(receiver[:], sender[:]...))
	mac.Write(signed)
	return mac.Sum(nil)[:probeSize-probeSigned]
}
