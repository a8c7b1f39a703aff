package model

// Suspects: the side that the vote singles out.
const (
	SuspectUs      = "us"
	SuspectThem    = "them"
	SuspectUnknown = "unknown"
)

// Window is where the cause of a desync lies: after LastAgreedTick, up to Tick.
type Window struct {
	Tick Tick `json:"tick"`
	// Exact says that the cause is at Tick itself.
	Exact bool `json:"exact"`
	// LastAgreedTick is nil if no earlier tick is proven to agree.
	LastAgreedTick *Tick `json:"lastAgreedTick"`
}

// FromStart reports whether the runs differ from the very start of one of them.
func (w Window) FromStart() bool { return w.Exact && w.LastAgreedTick == nil }

// Divergence is the first tick at which two runs differ.
type Divergence struct {
	Window
	Engine HashPair `json:"engine"`
	Mods   ModsPair `json:"mods"`
	// Differing names the components that differ, and Contrib the first such contributor.
	Differing []string `json:"differing"`
	Contrib   string   `json:"contrib"`
}

// HashPair is one hash on both sides. A side that is not known is nil.
type HashPair struct {
	Ours    *Hash `json:"ours"`
	Theirs  *Hash `json:"theirs"`
	Differs bool  `json:"differs"`
}

// NewHashPair pairs two known hashes.
func NewHashPair(ours, theirs uint64) HashPair {
	return HashPair{Ours: new(Hash(ours)), Theirs: new(Hash(theirs)), Differs: ours != theirs}
}

// ModsPair is the mods hash, which is compared only between equal lists of contributors.
type ModsPair struct {
	HashPair
	Compared bool `json:"compared"`
}

// Group counts the machines that shared one state at a tick.
type Group struct {
	Engine     Hash `json:"engine"`
	Mods       Hash `json:"mods"`
	Players    int  `json:"players"`
	Spectators int  `json:"spectators"`
	// Authorities are among the Players or the Spectators too.
	Authorities int  `json:"authorities,omitempty"`
	Ours        bool `json:"ours"`
}

// Add counts one more machine.
func (g *Group) Add(spectator, authority bool) {
	if authority {
		g.Authorities++
	}
	if spectator {
		g.Spectators++
	} else {
		g.Players++
	}
}

// Coverage is how much of a run a verdict rests on.
type Coverage struct {
	Compared uint64
	// Lost counts ticks that were played and whose hashes never reached the
	// comparison, such as those of refused lines.
	Lost uint64
	// Cut says that the evidence stops, or has a hole of unknown size, where the
	// run went on.
	Cut bool
	// LostBy names another machine that says that it lost ticks.
	LostBy string
}

// Doubt is why a Search proves nothing.
type Doubt string

// The doubts.
const (
	DoubtBudget  Doubt = "budget"   // there was more than one search may compare
	DoubtStrings Doubt = "strings"  // they were ignored, since one side had replaced a name
	DoubtNoState Doubt = "no-state" // at the desync
)

// Search is the outcome of looking back from a desync for the first tick at which two
// machines' redacted states or watch differed. Only ticks that both kept can be compared.
type Search struct {
	// First is the earliest tick found to differ, or nil.
	First *Tick `json:"first"`
	// LastEqual is the latest tick before First that was found equal, or nil.
	LastEqual *Tick `json:"lastEqual"`
	// Proven says that every tick that both kept before First, or up to the desync if there is no First, was found equal.
	Proven bool `json:"proven"`
	// Doubt says why it is not proven.
	Doubt Doubt `json:"doubt,omitempty"`
	// Compared counts the ticks, and From is the earliest of them.
	Compared int  `json:"compared"`
	From     Tick `json:"from"`
}
