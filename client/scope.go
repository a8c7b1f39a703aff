package client

import "github.com/wsxd/wsxd/internal/record"

// The last scope stands for all that are deeper.
const (
	maxScopes    = 33
	deeperScopes = "..."
)

// Scope is an open scope; see Client.Scope.
type Scope struct {
	stack  *scopes
	depth  int
	serial uint64
}

type scope struct {
	name   string
	serial uint64 // tells it from a later one at the same depth
	offset int    // of its field, once that is in the trace

	entityKind record.Kind // End for that of the scope around it
	entity     int64
	entityName string
}

// scopes enter the trace only when an entry needs them, so that passing through one costs little.
type scopes struct {
	depth   int  // also counts those beyond the last
	written int  // how many are open in the trace
	current int  // how many of those have not been left
	changed bool // since the last entry
	serial  uint64
	// The bytes of the names that one entry repeats, and that all do.
	entryBytes, allBytes int
	at                   [maxScopes + 1]scope // by depth; the first holds only an entity
}

// Scope opens a scope, such as a system or a caller, which trace entries name
// until its End:
//
//	defer c.Scope("combat").End()
//
// Sending a tick closes all scopes, and leaves those that were still open out
// of its trace. Beyond 32 levels the rest show as "...".
func (c *Client) Scope(name string) Scope {
	s := &c.scopes
	if s.depth++; s.depth <= maxScopes {
		if s.depth == maxScopes {
			name = deeperScopes
		}
		s.serial++
		s.changed = true
		opened := &s.at[s.depth]
		opened.name, opened.serial, opened.entityKind = name, s.serial, record.End
	}
	return Scope{s, s.depth, s.innermost().serial}
}

// End closes the scope, and any within it. If it is closed already, nothing happens.
func (scope Scope) End() {
	s := scope.stack
	if s == nil || scope.depth > s.depth || s.at[min(scope.depth, maxScopes)].serial != scope.serial {
		return
	}
	s.depth = scope.depth - 1
	s.current, s.changed = min(s.current, s.depth), true
	if s.depth >= maxScopes && s.innermost().entityKind != record.End {
		s.setEntity(entityName, 0, "") // the deepest share one entity, so the one to return to is not known
	}
}

// Entity sets the entity being updated. Trace entries name it until the next
// one is set, or the scope or the tick ends.
func (c *Client) Entity(id int64) { c.scopes.setEntity(entityNumber, id, "") }

// EntityName is Entity for an id that is text. The empty one means no entity.
func (c *Client) EntityName(id string) { c.scopes.setEntity(entityName, 0, id) }

func (s *scopes) innermost() *scope { return &s.at[min(s.depth, maxScopes)] }

func (s *scopes) setEntity(k record.Kind, id int64, name string) {
	owner := s.innermost()
	owner.entityKind, owner.entity, owner.entityName, s.changed = k, id, name, true
}

// write brings the trace's scopes and entity up to date.
func (s *scopes) write(trace []byte) []byte {
	for ; s.written > s.current; s.written-- {
		trace = append(trace, byte(record.End))
	}
	owner, depth := &s.at[0], min(s.depth, maxScopes)
	s.entryBytes = 0
	for i := 1; i <= depth; i++ {
		open := &s.at[i]
		if s.entryBytes += len(open.name) + 3; open.entityKind != record.End {
			owner = open
		}
		if i > s.written {
			open.offset, trace = len(trace), record.Append(trace, shownScope, open.name, 0)
		}
	}
	s.written, s.current, s.changed = depth, depth, false
	if owner.entityKind == record.End {
		return record.Append(trace, entityName, "", 0)
	}
	s.entryBytes += len(owner.entityName) + 3
	return record.Append(trace, owner.entityKind, owner.entityName, uint64(owner.entity))
}

// hideOpen is for the end of a tick. A scope that is still open was either
// never left, or spans ticks and would show in only the first.
func (s *scopes) hideOpen(trace []byte) {
	for i := 1; i <= s.current; i++ {
		trace[s.at[i].offset] = byte(hiddenScope)
	}
}

func (s *scopes) reset() {
	s.depth, s.written, s.current, s.changed, s.entryBytes, s.allBytes = 0, 0, 0, false, 0, 0
	s.at[0].entityKind = record.End
}
