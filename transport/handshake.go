package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"math/big"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/wsxd/wsxd/transport/internal/path"
)

const (
	alpn = "wsxd/1"
	// handshakeTime is short because a new attempt is quicker than QUIC's back-off.
	handshakeTime = 4 * time.Second
)

// Codes with which a QUIC connection is closed.
const (
	// codeLeaving takes the link down.
	codeLeaving quic.ApplicationErrorCode = iota
	// codeReplaced leaves it up for the next connection.
	codeReplaced
)

// selfSigned wraps key in a certificate of which nothing else is looked at.
func selfSigned(key ed25519.PrivateKey) (tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1<<32, 0)}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key}, err
}

func tlsConfig(ours tls.Certificate, peer ed25519.PublicKey) *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{ours},
		NextProtos:   []string{alpn},
		MinVersion:   tls.VersionTLS13,
		ClientAuth:   tls.RequireAnyClientCert,
		// No authority is involved: the peer must hold the key that the lobby knows it by.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !peer.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end does not hold the member's key")
			}
			return nil
		},
		SessionTicketsDisabled: true,
		// A post-quantum key share would double the packets that must survive a lossy path.
		CurvePreferences: []tls.CurveID{tls.X25519},
	}
}

func quicConfig() *quic.Config {
	return &quic.Config{
		HandshakeIdleTimeout:       handshakeTime,
		MaxIdleTimeout:             path.DownAfter,
		KeepAlivePeriod:            path.DownAfter / 4,
		MaxStreamReceiveWindow:     reliableQueue,
		MaxConnectionReceiveWindow: reliableQueue,
		MaxIncomingStreams:         1,
		MaxIncomingUniStreams:      -1,
		EnableDatagrams:            true,
		// Room for MaxPacket that also fits IPv6's smallest MTU inside a TURN channel.
		InitialPacketSize:       1200,
		DisablePathMTUDiscovery: true,
	}
}

// connection is a QUIC connection on whose stream both ends have said hello:
// the tag of their token, then the u32 serial that the leader gave it.
type connection struct {
	*quic.Conn
	stream  *quic.Stream
	peerTag path.Tag
	serial  uint32
}

func (l *link) dial(ctx context.Context, serial uint32) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	conn, err := l.quic.Dial(ctx, path.PeerAddr, l.tls, quicConfig())
	if err != nil {
		return nil, err
	}
	return l.sayHello(ctx, conn, serial)
}

// accept hands over the leader's connections until ctx ends.
func (l *link) accept(ctx context.Context, listener *quic.Listener) {
	// Only the newest attempt matters, since the leader makes one at a time.
	abandon := func() {}
	defer func() { abandon() }()
	for {
		conn, err := listener.Accept(ctx)
		if err != nil {
			return
		}
		abandon()
		attempt, cancel := context.WithTimeout(ctx, handshakeTime)
		abandon = cancel
		l.helpers.Go(func() {
			c, err := l.sayHello(attempt, conn, 0)
			l.report(ctx, handshakeResult{c, err})
		})
	}
}

// sayHello closes conn if it fails.
func (l *link) sayHello(ctx context.Context, conn *quic.Conn, serial uint32) (*connection, error) {
	c := &connection{Conn: conn, serial: serial}
	keep := context.AfterFunc(ctx, func() { c.close(codeReplaced) })
	open := conn.AcceptStream
	if l.leads {
		open = conn.OpenStreamSync
	}
	var theirs [len(path.Tag{}) + 4]byte
	ours, _ := l.path.Tags()
	var err error
	if c.stream, err = open(ctx); err == nil {
		_, err = c.stream.Write(binary.BigEndian.AppendUint32(ours[:], serial))
	}
	if err == nil {
		_, err = io.ReadFull(c.stream, theirs[:])
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		c.close(codeReplaced)
		return nil, err
	}
	c.peerTag = path.Tag(theirs[:])
	if !l.leads {
		c.serial = binary.BigEndian.Uint32(theirs[len(path.Tag{}):])
	}
	return c, nil
}

func (c *connection) close(code quic.ApplicationErrorCode) { _ = c.CloseWithError(code, "") }

// peerLeft reports whether the peer closed the connection for good.
func (c *connection) peerLeft() bool {
	closed, ok := errors.AsType[*quic.ApplicationError](context.Cause(c.Context()))
	return ok && closed.Remote && closed.ErrorCode == codeLeaving
}
