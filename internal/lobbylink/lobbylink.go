// Package lobbylink is what package lobby and the hub's cluster know of each other.
// It is internal, so that it can change though package lobby cannot.
package lobbylink

import "encoding/json"

// Cluster is what a lobby server knows of the others that share its lobbies. Each lobby's
// room is on one of them, its home. The server that has a member's connection checks
// the member, answers its pings, and carries the rest to the home over a Link.
//
// The methods are called under the server's lock, so they must neither block nor call it.
type Cluster interface {
	// Attach is called once, as the server is made.
	Attach(Server)
	// Home returns the link to a lobby's home, or nil if that is this server.
	// known is false while there is no home, or no link to it.
	Home(lobby string) (link Link, known bool)
	// CountConnections reports a change in an account's connections to this server.
	CountConnections(account string, change int)
	// ConnectionsElsewhere is the sum of what the other servers have counted.
	ConnectionsElsewhere(account string) int
}

// Server is a lobby server as its Cluster sees it.
type Server interface {
	// NewLink returns this server's end of one. It calls wake, which must not block, when there is something to Take.
	NewLink(wake func()) Link
	// Rehome must follow each change in the answers of Cluster.Home.
	Rehome()
}

// Link is one end of a connection between two servers. It carries members
// both ways, and believes that the other end has checked its own.
type Link interface {
	// Take returns waiting messages until they pass that many bytes. Each must
	// reach Receive at the other end, in order; if one cannot, close both ends.
	Take(bytes int) []json.RawMessage
	Receive(message []byte) error
	// Close unseats all whom the link carries, either way.
	Close()
}
