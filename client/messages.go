package client

import (
	"encoding/hex"
	"encoding/json"
	"strconv"

	"github.com/wsxd/wsxd/internal/record"
)

// Reason is one cause of a failed Check.
type Reason struct {
	Code int    `json:"code"`
	Text string `json:"text"`
}

// Member is another player in a lobby whose packets the game carries.
type Member struct {
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Keys are the lobby member keys that this player published.
	Keys map[string]string `json:"keys,omitempty"`
}

// Check reports the result of the game's own sync check.
func (c *Client) Check(tick uint32, ok bool, reasons ...Reason) {
	if !c.recording() {
		return
	}
	c.line = strconv.AppendBool(append(startLine(c.line, "check", tick), `,"ok":`...), ok)
	if len(reasons) > 0 {
		c.line = append(append(c.line, `,"reasons":`...), marshal(reasons)...)
	}
	c.sendOther(essential)
}

// Log adds a line to the game's log in bundles.
func (c *Client) Log(text string) {
	if c.writable {
		c.line = record.AppendQuoted(append(c.line[:0], `{"type":"log","text":`...), text)
		c.sendOther(optional)
	}
}

// Packet passes on a packet that the game received for wsxd, under "--transport game".
func (c *Client) Packet(from uint64, data []byte) {
	if c.writable {
		c.line = strconv.AppendUint(append(c.line[:0], `{"type":"packet","peer":`...), from, 10)
		c.line = append(hex.AppendEncode(append(c.line, `,"data":"`...), data), '"')
		c.sendOther(essential)
	}
}

func (c *Client) sendOther(p priority) {
	if c.line = append(c.line, lineEnd...); !c.send(c.line, p) {
		c.stats.ShedOther++
	}
}

// Join makes the daemon enter a lobby. The secret and the server may be empty.
func (c *Client) Join(lobby, secret, server string) {
	c.joinLine = marshalLine(struct {
		Type   string `json:"type"`
		Lobby  string `json:"lobby"`
		Secret string `json:"secret,omitempty"`
		Server string `json:"server,omitempty"`
	}{"join", lobby, secret, server})
	c.sendControl(c.joinLine)
}

// Leave makes the daemon leave its lobby.
func (c *Client) Leave() {
	c.joinLine = []byte(`{"type":"leave"}` + "\n")
	c.sendControl(c.joinLine)
}

// Members tells the daemon who is in the lobby, under "--transport game".
// Call it whenever that changes.
func (c *Client) Members(self uint64, others []Member) {
	c.membersLine = marshalLine(struct {
		Type    string   `json:"type"`
		Self    uint64   `json:"self"`
		Members []Member `json:"members"`
	}{"members", self, append([]Member{}, others...)})
	c.sendControl(c.membersLine)
}

func helloLine(o Options, token string) []byte {
	can := []string{"break"}
	if o.Save != nil && o.Load != nil {
		can = append(can, "snapshots")
	}
	return marshalLine(struct {
		Type     string            `json:"type"`
		Protocol int               `json:"protocol"`
		Game     string            `json:"game"`
		Build    string            `json:"build,omitempty"`
		Can      []string          `json:"can"`
		Token    string            `json:"token,omitempty"`
		Env      map[string]string `json:"env,omitempty"`
	}{"hello", 1, o.Game, o.Build, can, token, o.Env})
}

func beginLine(m *match) []byte {
	line := marshal(struct {
		Type         string        `json:"type"`
		Match        string        `json:"match"`
		HashVersion  uint32        `json:"hashVersion,omitempty"`
		Content      string        `json:"content,omitempty"`
		Components   []string      `json:"components,omitempty"`
		Contributors []Contributor `json:"contributors,omitempty"`
		Rollback     bool          `json:"rollback,omitempty"`
		Spectator    bool          `json:"spectator,omitempty"`
		OwnerID      uint64        `json:"ownerId,omitempty"`
		LobbyID      uint64        `json:"lobbyId,omitempty"`
	}{"begin", m.ID, m.HashVersion, m.Content, m.Components, m.Contributors, m.Rollback, m.Spectator, m.OwnerID, m.LobbyID})
	// The rest is what encoding/json might refuse, and the daemon takes or explains.
	line = line[:len(line)-1]
	if m.TickMs != 0 {
		line = record.AppendFloat(append(line, `,"tickMs":`...), m.TickMs, 64)
	}
	if m.Details == PullDetails {
		line = append(line, `,"detailMode":"pull"`...)
	}
	if m.Authority {
		line = append(line, `,"authority":true`...)
	}
	if compared := m.compared(); compared != nil {
		line = append(append(line, `,"compare":`...), marshal(compared)...)
	}
	if m.fieldTypes != nil {
		line = append(append(line, `,"fieldTypes":`...), m.fieldTypes...)
	}
	if len(m.ModList) > 0 {
		line = record.AppendRaw(append(line, `,"modList":`...), m.ModList)
	}
	if len(m.Setup) > 0 {
		line = record.AppendRaw(append(line, `,"setup":`...), m.Setup)
	}
	if m.Resume {
		line = append(line, `,"resume":true`...)
	}
	return append(line, lineEnd...)
}

func (m *match) compared() (words []string) {
	if m.CompareTrace {
		words = append(words, "trace")
	}
	if m.CompareInput {
		words = append(words, "input")
	}
	return words
}

func marshal(message any) []byte {
	text, _ := json.Marshal(message) // strings, integers and booleans cannot fail
	return text
}

func marshalLine(message any) []byte { return append(marshal(message), '\n') }
