/* wsxd.h: connects a C or C++ game to the wsxd daemon. C99 or C++11; POSIX or Windows.
 *
 * In one source file, define WSXD_IMPLEMENTATION before including this header.
 * With MinGW, link with -lws2_32. The guide is docs/client-c.md.
 *
 * No call fails or waits for the daemon, and without a daemon every call does
 * nothing. Every function takes a NULL client or state. Strings are UTF-8 and are
 * copied. Calls on one client must come from one thread at a time. The client
 * starts no thread, and touches neither signal handlers nor the locale.
 *
 * Names that begin with wsxd__ or WSXD__ are private.
 */
#ifndef WSXD_H
#define WSXD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define WSXD__INLINE static inline __attribute__((always_inline, unused))
#define WSXD__RARELY(x) __builtin_expect(!!(x), 0)
#elif defined(_MSC_VER)
#define WSXD__INLINE static __forceinline
#define WSXD__RARELY(x) (x)
#else
#define WSXD__INLINE static inline
#define WSXD__RARELY(x) (x)
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define WSXD_MAX_COMPONENTS 6
#define WSXD_MAX_CONTRIBUTORS 120

typedef struct wsxd wsxd;
typedef struct wsxd_state wsxd_state;

/* ---- Connecting ---- */

/* Zero this, then set what you need. Only game is required. */
typedef struct wsxd_options {
    const char *game, *build;
    /* What may differ between machines, such as compiler flags: key, value, ..., NULL. */
    const char *const *env;
    /* "unix:PATH" or "tcp:127.0.0.1:PORT", and the socket's token. Without an address, both come
     * from WSXD_SOCKET and WSXD_SOCKET_TOKEN, or else from the daemon's address file. */
    const char *address, *token;
    /* Bounds what is queued for a slow daemon; details may fill three quarters, and one large state
     * may come on top. 0 means 8 MiB. */
    size_t buffer_bytes;
    /* Wait for a slow daemon instead of shedding, for headless runs. A replay always waits. */
    int wait;
} wsxd_options;

/* What did not reach the daemon. */
typedef struct wsxd_stats {
    uint64_t shed_ticks;   /* dropped whole, for want of room or of a daemon */
    uint64_t shed_details; /* dropped, with their traces, while the hashes went out */
    uint64_t shed_other;   /* log lines, checks and packets dropped for want of room */
    uint64_t lost_bytes;   /* still queued when a connection ended */
    uint64_t connections;
    size_t queued_bytes;
} wsxd_stats;

/* Connects if there is a daemon, within 250 ms (5 s with wait). wsxd_poll keeps trying once a
 * second and resumes the match. Returns NULL only without memory. */
wsxd *wsxd_open(const wsxd_options *options);

/* Snapshots for a replay. wsxd_poll and wsxd_next call these between ticks. Neither may poll or begin a match. */
typedef struct wsxd_snapshots {
    /* Returns the whole state after the last tick sent, or NULL on failure. The client copies it at once. */
    const void *(*save)(void *game, size_t *size);
    /* Restores the state after tick, perhaps in a new process that has only begun the match. Returns 0 on failure. */
    int (*load)(void *game, uint32_t tick, const void *data, size_t size);
    void *game;
} wsxd_snapshots;
/* wsxd_open for a game that offers snapshots. */
wsxd *wsxd_open_with(const wsxd_options *options, const wsxd_snapshots *snapshots);

/* Hands over what is queued, for at most 2 s (with wait: as long as that takes), and frees the
 * client. Returns -1 if there was a daemon and ticks or queued lines did not reach it, else 0. */
int wsxd_close(wsxd *w);
int wsxd_connected(const wsxd *w);
/* Whether "wsxd replay" launched the game; see WSXD_EVENT_REPLAY. */
int wsxd_replaying(const wsxd *w);
wsxd_stats wsxd_get_stats(const wsxd *w);

/* ---- A match ---- */

typedef enum wsxd_detail_mode {
    WSXD_PUSH_DETAILS, /* the state goes out with every tick, and so outlives a crash */
    WSXD_PULL_DETAILS, /* recent states stay in the game until asked for; a crash loses them */
    WSXD_NO_DETAILS
} wsxd_detail_mode;

typedef struct wsxd_contributor {
    const char *name;
    uint32_t version; /* changes with what is hashed; 0 means 1 */
    uint32_t every;   /* a costly part is hashed only on multiples of this; 0 means 1 */
} wsxd_contributor;

/* Zero this, then set what you need. Only id is required. */
typedef struct wsxd_match {
    const char *id; /* the same on all machines, and new for each match or reload */
    const char *components[WSXD_MAX_COMPONENTS]; /* parts of the state that are hashed apart */
    const wsxd_contributor *contributors;        /* further parts, such as mods */
    size_t contributor_count;
    double tick_ms;        /* 0 means 20 */
    uint32_t hash_version; /* changes with what is hashed; 0 means 1 */
    const char *content;   /* a hash of the game's data files */
    const char *mod_list;  /* JSON */
    const char *setup;     /* JSON: what a replay needs to start the match again */
    int rollback;          /* a tick may be sent again until wsxd_confirm covers it */
    int spectator;         /* compared, but has no vote on who is wrong */
    int resume;            /* goes on with a match that an earlier process began */
    wsxd_detail_mode details;
    /* For pulled details, keep_ticks are kept, and beyond them all that the daemon may still ask for.
     * If those fill keep_bytes, later states are pushed. */
    size_t keep_ticks, keep_bytes; /* 0 means 5 s of ticks, and 64 MiB in all */
    uint64_t owner_id, lobby_id;   /* the platform's ids, for games that carry the packets */
} wsxd_match;

/* Starts a match, and ends the last one if that is still open. */
void wsxd_begin(wsxd *w, const wsxd_match *match);

typedef struct wsxd_byte_range {
    uint32_t offset, size;
    const char *name;
} wsxd_byte_range;

/* How a field is shown and read; it changes no hash. Give the path and one of the other three. */
typedef struct wsxd_field_type {
    const char *path;              /* without indexes: "units[].x" */
    const char *type;              /* "fixed16" or another N, "bits", "wrapping", "id", "random", "bytes" or "text" */
    const char *const *names;      /* of an enum's values from 0 on: name, ..., NULL */
    const wsxd_byte_range *layout; /* of bytes */
    size_t layout_count;
} wsxd_field_type;

/* Zero this, then set what you need. */
typedef struct wsxd_match_extras {
    int authority;                    /* this machine is right by definition, as a dedicated server is */
    int compare_trace, compare_input; /* these count toward each tick's hash, so a difference raises the alarm */
    const wsxd_field_type *field_types;
    size_t field_type_count;
} wsxd_match_extras;

/* wsxd_begin with more to say. */
void wsxd_begin_with(wsxd *w, const wsxd_match *match, const wsxd_match_extras *extras);

/* Without this call, the recording notes a crash. Unconfirmed ticks are discarded.
 * Keep polling for a moment if the game answers WSXD_EVENT_WANT_DETAIL itself or carries the packets. */
void wsxd_end(wsxd *w);
/* With rollback: all ticks sent so far, up to this one, are final. */
void wsxd_confirm(wsxd *w, uint32_t tick);

/* The players' input of the tick that is sent next. A replay hands it back. */
void wsxd_input(wsxd *w, const char *json);
void wsxd_input_bytes(wsxd *w, const void *data, size_t size);

/* Notes a value, such as a random draw, with the file and line of the call. A bundle names the
 * first entry of a tick that differs between players. Local entries are not compared. */
#define wsxd_trace(w, value) wsxd_trace_at((w), __FILE__, __LINE__, (value), 0)
#define wsxd_trace_local(w, value) wsxd_trace_at((w), __FILE__, __LINE__, (value), 1)
/* The site is the file's name without its folder, and the line. With line 0 it is file as given. */
void wsxd_trace_at(wsxd *w, const char *file, int line, int64_t value, int local);

/* Trace entries name the scopes around them, such as the system and its caller. Sending a tick
 * closes all scopes, and leaves those that were still open out of its trace. Beyond 32 levels the
 * rest show as "...". A pop with nothing open does nothing.
 * WSXD_SCOPE(w, name) declares a scope that lasts for its block. In C that needs GCC or Clang, and
 * longjmp skips its end. The client must outlive the block. */
void wsxd_scope_push(wsxd *w, const char *name);
void wsxd_scope_pop(wsxd *w);
/* Trace entries name the entity being updated, until the next one is set or the scope or tick ends. */
void wsxd_entity(wsxd *w, int64_t id);
void wsxd_entity_name(wsxd *w, const char *id); /* NULL or "" for none */

/* Notes a hash of the state after a system has run. A bundle names the first system after which it differs. */
void wsxd_checkpoint(wsxd *w, const char *system, uint64_t hash);
/* The same with the hash of what describe writes, without "local", the watch, and contributors that
 * are not due at every tick. Without a daemon, describe is not called. */
void wsxd_checkpoint_state(wsxd *w, const char *system, void (*describe)(wsxd_state *s, void *game), void *game);

/* The result of the game's own sync check. */
typedef struct wsxd_reason {
    int code;
    const char *text;
} wsxd_reason;
void wsxd_check(wsxd *w, uint32_t tick, int ok, const wsxd_reason *reasons, size_t reason_count);
/* Adds a line to the game's log in bundles. */
void wsxd_log(wsxd *w, const char *text);

/* ---- The state writer ----
 *
 * One description of a tick's state yields its hashes and its detail. It is a JSON object,
 * written member by member. A top-level member named like one of the match's components or
 * contributors is that part. The top-level member "local" is shown but never hashed. Any other
 * counts toward the engine hash alone. Inside an array, names are NULL.
 * Names, order and exact bits all count, except that all NaNs are alike. */

/* Returns NULL without a daemon, so that the description can be skipped. */
wsxd_state *wsxd_state_begin(wsxd *w, uint32_t tick);
/* Closes what is still open and queues the tick, with the input and trace since the last one. */
void wsxd_state_send(wsxd_state *s);
/* Whether a contributor is hashed at this tick. */
int wsxd_due(const wsxd_state *s, const char *contributor);

WSXD__INLINE void wsxd_object(wsxd_state *s, const char *name);
WSXD__INLINE void wsxd_array(wsxd_state *s, const char *name);
/* Closes what is open, and opens the watch, until wsxd_pop. That is an object of state which is not
 * hashed and raises no alarm, but is compared, back in time, once there is a desync. */
void wsxd_watch(wsxd_state *s);
WSXD__INLINE void wsxd_pop(wsxd_state *s); /* closes the innermost object or array */
WSXD__INLINE void wsxd_int(wsxd_state *s, const char *name, int64_t value);
WSXD__INLINE void wsxd_uint(wsxd_state *s, const char *name, uint64_t value);
WSXD__INLINE void wsxd_bool(wsxd_state *s, const char *name, int value);
WSXD__INLINE void wsxd_float(wsxd_state *s, const char *name, float value);
WSXD__INLINE void wsxd_double(wsxd_state *s, const char *name, double value);
void wsxd_string(wsxd_state *s, const char *name, const char *text);
void wsxd_bytes(wsxd_state *s, const char *name, const void *data, size_t size); /* shown as hex */

/* ---- Games with hashes or JSON of their own ---- */

/* Needs at least one of engine, components and detail. */
typedef struct wsxd_hashes {
    uint64_t engine, mods; /* folded from the lists when 0; with no components either, from detail */
    const uint64_t *components;
    size_t component_count;
    const uint64_t *contributors;
    size_t contributor_count;
    const char *detail; /* JSON: the state at the end of the tick */
} wsxd_hashes;
void wsxd_tick(wsxd *w, uint32_t tick, const wsxd_hashes *hashes);
/* The watch of the tick that is sent next; see wsxd_watch, which takes its place. */
void wsxd_watch_json(wsxd *w, const char *json);
/* Answers WSXD_EVENT_WANT_DETAIL with the state at that tick, or NULL if it is gone. */
void wsxd_detail(wsxd *w, uint32_t tick, const char *json);

/* ---- Lobbies, and games that carry the packets ("--transport game") ---- */

typedef struct wsxd_member {
    uint64_t id;
    const char *name;
    const char *const *keys; /* the member keys that this player published: key, value, ..., NULL */
} wsxd_member;
void wsxd_join(wsxd *w, const char *lobby, const char *secret, const char *server);
void wsxd_leave(wsxd *w);
void wsxd_members(wsxd *w, uint64_t self, const wsxd_member *others, size_t count);
void wsxd_packet(wsxd *w, uint64_t from, const void *data, size_t size);

/* ---- Events ---- */

typedef enum wsxd_event_kind {
    WSXD_EVENT_CONNECTED = 1, /* keys */
    WSXD_EVENT_DISCONNECTED,
    WSXD_EVENT_ERROR,       /* message: what the game did wrong, and the remedy */
    WSXD_EVENT_DESYNC,      /* tick, exact, peers, differing, contributor, message */
    WSXD_EVENT_BUNDLE,      /* tick, path, suspect */
    WSXD_EVENT_WANT_DETAIL, /* tick. wsxd_poll itself answers for states that the client keeps. */
    WSXD_EVENT_PACKET,      /* peer, reliable, data, size: send this to that player */
    WSXD_EVENT_REPLAY,      /* match, setup, tick (the first), last_tick, tick_ms: call wsxd_begin */
    WSXD_EVENT_INPUT,       /* tick, input, and data and size for wsxd_input_bytes: run that tick */
    WSXD_EVENT_REPLAY_END   /* call wsxd_end and exit */
} wsxd_event_kind;

/* Pointers hold until the next wsxd_poll, wsxd_next or wsxd_close. Absent text is "". */
typedef struct wsxd_event {
    wsxd_event_kind kind;
    uint32_t tick, last_tick;
    int exact, reliable;
    const char *message; /* of a desync: meant for the player's screen */
    const char *contributor, *path, *suspect, *match;
    const char *setup, *input;                         /* JSON */
    const char *peers[33], *differing[7], *keys[33];   /* each ends with NULL; keys are key, value, ... */
    uint64_t peer;
    const unsigned char *data;
    size_t size;
    double tick_ms;
    const char *line; /* the whole message, as JSON */
} wsxd_event;

/* Flushes, and returns 1 with the next event if there is one. Call it every frame until it returns 0. */
int wsxd_poll(wsxd *w, wsxd_event *event);
/* wsxd_poll that waits for an event. A negative timeout waits for as long as there is a daemon. */
int wsxd_next(wsxd *w, wsxd_event *event, int timeout_ms);
/* Hands the socket as much as it takes at once. */
void wsxd_flush(wsxd *w);

/* ==== The state writer's inline part. With literal names, the compiler hashes them. ==== */

/* The kinds of a record's fields; see docs/state-stream.md. A trace is kept as fields too, named by their sites. */
enum {
    WSXD__END, WSXD__OBJECT, WSXD__ARRAY, WSXD__INT, WSXD__UINT, WSXD__BOOL, WSXD__FLOAT,
    WSXD__DOUBLE, WSXD__STRING, WSXD__BYTES, WSXD__WATCH, WSXD__DETAIL_JSON, WSXD__WATCH_JSON,
    WSXD__TRACE = WSXD__INT, WSXD__LOCAL_TRACE = WSXD__UINT, WSXD__CHECKPOINT = WSXD__DOUBLE,
    WSXD__SCOPE = WSXD__OBJECT, WSXD__HIDDEN_SCOPE = WSXD__ARRAY, /* each until its end */
    WSXD__ENTITY_NUMBER = WSXD__BOOL, WSXD__ENTITY_NAME = WSXD__STRING /* for the entries after it; no name is no entity */
};
enum { WSXD__MAX_NAME = 255, WSXD__MAX_FIELD = 2 + WSXD__MAX_NAME + 10, WSXD__MAX_DEPTH = 250 };

struct wsxd_state {
    uint64_t hash;    /* of the current part */
    char *at, *limit; /* any field fits at an address below limit; both NULL when not recording */
    int depth;
    wsxd *client;
};

void wsxd__enter_part(wsxd_state *s, const char *name);
char *wsxd__grow_record(wsxd_state *s, size_t extra);
void wsxd__drop_record(wsxd_state *s);
int wsxd__scope_depth(const wsxd *w);
void wsxd__leave_scopes(wsxd *w, int depth);

#define WSXD__HASH_CARRY UINT64_C(0xd1342543de82ef95)

/* One-to-one in each argument, so one changed field always changes the hash. */
WSXD__INLINE uint64_t wsxd__mix(uint64_t hash, uint64_t word) {
    word *= UINT64_C(0x9e3779b97f4a7c15);
    return (hash + (word ^ (word >> 32))) * WSXD__HASH_CARRY;
}

WSXD__INLINE uint64_t wsxd__little_endian(const char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

WSXD__INLINE uint64_t wsxd__hash_text(const char *text, size_t size) {
    uint64_t hash = (uint64_t)size * WSXD__HASH_CARRY, last = 0;
    const unsigned char *tail = (const unsigned char *)text + (size & ~(size_t)7);
    size_t i, left = size & 7;
    for (i = 0; i < size / 8; i++) hash = wsxd__mix(hash, wsxd__little_endian(text + 8 * i, 8));
    /* Spelled out, because compilers fold this for a literal and would not fold a loop. */
    if (left > 0) last |= (uint64_t)tail[0];
    if (left > 1) last |= (uint64_t)tail[1] << 8;
    if (left > 2) last |= (uint64_t)tail[2] << 16;
    if (left > 3) last |= (uint64_t)tail[3] << 24;
    if (left > 4) last |= (uint64_t)tail[4] << 32;
    if (left > 5) last |= (uint64_t)tail[5] << 40;
    if (left > 6) last |= (uint64_t)tail[6] << 48;
    return wsxd__mix(hash, last);
}

WSXD__INLINE char *wsxd__put_varint(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (char)(value | 0x80);
    *at = (char)value;
    return at + 1;
}

WSXD__INLINE uint64_t wsxd__zigzag(uint64_t bits) { return bits << 1 ^ (0 - (bits >> 63)); }

WSXD__INLINE int wsxd__opens(int kind) { return kind == WSXD__OBJECT || kind == WSXD__ARRAY || kind == WSXD__WATCH; }

/* For text, the value is its length, and the caller adds the text. */
WSXD__INLINE char *wsxd__put_field(char *at, int kind, const char *name, size_t size, uint64_t value) {
    if (size > WSXD__MAX_NAME) size = WSXD__MAX_NAME;
    at[0] = (char)kind;
    at[1] = (char)size;
    memcpy(at + 2, name, size);
    at += 2 + size;
    if (wsxd__opens(kind)) return at;
    if (kind != WSXD__FLOAT && kind != WSXD__DOUBLE) return wsxd__put_varint(at, kind == WSXD__INT ? wsxd__zigzag(value) : value);
    value = wsxd__little_endian((const char *)&value, 8);
    memcpy(at, &value, 8);
    return at + (kind == WSXD__FLOAT ? 4 : 8);
}

/* Writing bytes could change *s, for all the compiler knows. Reading the hash and the position
 * before that and storing them after it lets both stay in registers from field to field. */
WSXD__INLINE void wsxd__write_field(wsxd_state *s, int kind, const char *name, size_t size, uint64_t word, uint64_t value) {
    char *at = s->at;
    uint64_t hash = wsxd__mix(s->hash, word);
    if (at) {
        if (WSXD__RARELY(at >= s->limit)) at = wsxd__grow_record(s, 0);
        if (at && kind == WSXD__END) *at++ = WSXD__END;
        else if (at) at = wsxd__put_field(at, kind, name, size, value);
    }
    s->at = at;
    s->hash = hash;
}

WSXD__INLINE void wsxd__add(wsxd_state *s, int kind, const char *name, uint64_t value) {
    size_t size;
    if (!s) return;
    if (!name) name = "";
    size = strlen(name);
    if (WSXD__RARELY(s->depth == 0)) wsxd__enter_part(s, name);
    wsxd__write_field(s, kind, name, size, value ^ wsxd__hash_text(name, size), value);
}

WSXD__INLINE void wsxd__push(wsxd_state *s, int kind, const char *name, uint64_t mark) {
    wsxd__add(s, kind, name, mark);
    if (s && WSXD__RARELY(++s->depth >= WSXD__MAX_DEPTH)) wsxd__drop_record(s);
}

WSXD__INLINE void wsxd_object(wsxd_state *s, const char *name) {
    wsxd__push(s, WSXD__OBJECT, name, UINT64_C(0xa0761d6478bd642f));
}

WSXD__INLINE void wsxd_array(wsxd_state *s, const char *name) {
    wsxd__push(s, WSXD__ARRAY, name, UINT64_C(0xe7037ed1a0b428db));
}

WSXD__INLINE void wsxd_pop(wsxd_state *s) {
    if (!s || s->depth == 0) return;
    s->depth--;
    wsxd__write_field(s, WSXD__END, "", 0, UINT64_C(0x8ebc6af09c88c6e3), 0);
}

WSXD__INLINE void wsxd_int(wsxd_state *s, const char *name, int64_t value) {
    wsxd__add(s, WSXD__INT, name, (uint64_t)value);
}

WSXD__INLINE void wsxd_uint(wsxd_state *s, const char *name, uint64_t value) {
    wsxd__add(s, WSXD__UINT, name, value);
}

WSXD__INLINE void wsxd_bool(wsxd_state *s, const char *name, int value) {
    wsxd__add(s, WSXD__BOOL, name, value != 0);
}

/* NaN is found by its bits, which also works under -ffast-math. */
WSXD__INLINE void wsxd_float(wsxd_state *s, const char *name, float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    if (WSXD__RARELY((uint32_t)(bits << 1) > UINT32_C(0xff000000))) bits = UINT32_C(0x7fc00000);
    wsxd__add(s, WSXD__FLOAT, name, bits);
}

WSXD__INLINE void wsxd_double(wsxd_state *s, const char *name, double value) {
    uint64_t bits;
    memcpy(&bits, &value, 8);
    if (WSXD__RARELY(bits << 1 > UINT64_C(0xffe0000000000000))) bits = UINT64_C(0x7ff8000000000000);
    wsxd__add(s, WSXD__DOUBLE, name, bits);
}

#ifdef __cplusplus
}

class wsxd__scope_guard {
public:
    wsxd__scope_guard(wsxd *w, const char *name) : client(w), depth(wsxd__scope_depth(w)) { wsxd_scope_push(w, name); }
    ~wsxd__scope_guard() { wsxd__leave_scopes(client, depth); }
    wsxd__scope_guard(const wsxd__scope_guard &) = delete;
    wsxd__scope_guard &operator=(const wsxd__scope_guard &) = delete;

private:
    wsxd *client;
    int depth;
};
#define WSXD_SCOPE(w, name) wsxd__scope_guard WSXD__GUARD(__LINE__)((w), (name))
#elif defined(__GNUC__) || defined(__clang__)
typedef struct wsxd__scope_guard {
    wsxd *client;
    int depth;
} wsxd__scope_guard;

WSXD__INLINE wsxd__scope_guard wsxd__guard_scope(wsxd *w, const char *name) {
    wsxd__scope_guard guard;
    guard.client = w;
    guard.depth = wsxd__scope_depth(w);
    wsxd_scope_push(w, name);
    return guard;
}

WSXD__INLINE void wsxd__end_guard(const wsxd__scope_guard *guard) { wsxd__leave_scopes(guard->client, guard->depth); }
#define WSXD_SCOPE(w, name) \
    wsxd__scope_guard WSXD__GUARD(__LINE__) __attribute__((cleanup(wsxd__end_guard), unused)) = wsxd__guard_scope((w), (name))
#endif
#define WSXD__JOIN(a, b) a##b
#define WSXD__GUARD(line) WSXD__JOIN(wsxd__scope_, line)
#endif /* WSXD_H */

#if defined(WSXD_IMPLEMENTATION) && !defined(WSXD__IMPLEMENTED)
#define WSXD__IMPLEMENTED

#include <stdio.h>
#include <stdlib.h>

/* Define both to use the game's allocator. */
#ifndef WSXD_REALLOC
#define WSXD_REALLOC(block, size) realloc(block, size)
#define WSXD_FREE(block) free(block)
#endif

/* ==== The system ==== */

#ifdef _WIN32
#ifndef INVALID_SOCKET /* after windows.h, the older winsock.h is in, and suffices */
#undef _WINSOCKAPI_    /* which games define to keep that one out */
#include <winsock2.h>
#endif
#include <windows.h>
#ifdef _MSC_VER
#pragma comment(lib, "ws2_32.lib")
#endif
typedef SOCKET wsxd__socket;
typedef int wsxd__length;
typedef struct { unsigned short sun_family; char sun_path[108]; } wsxd__unix_address;
#define WSXD__NO_SOCKET INVALID_SOCKET
#define WSXD__IO_SIZE(size) ((int)((size) < (1 << 30) ? (size) : (1 << 30)))
#define wsxd__close_socket closesocket
#else
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
typedef int wsxd__socket;
typedef socklen_t wsxd__length;
typedef struct sockaddr_un wsxd__unix_address;
#define WSXD__NO_SOCKET (-1)
#define WSXD__IO_SIZE(size) (size)
#define wsxd__close_socket close
#endif

#ifdef MSG_NOSIGNAL
#define WSXD__SEND_FLAGS MSG_NOSIGNAL
#else
#define WSXD__SEND_FLAGS 0
#endif

enum { WSXD__READABLE = 1, WSXD__WRITABLE = 2, WSXD__MAX_PATH = 1024 };
enum { WSXD__SHUT_WRITE = 1 }; /* SHUT_WR and SD_SEND */
#define WSXD__FOR_EVER (-1)

static void wsxd__set_option(wsxd__socket fd, int level, int name, int value) {
    setsockopt(fd, level, name, (const char *)&value, sizeof value);
}

#ifdef _WIN32

static int64_t wsxd__now_ms(void) { return (int64_t)GetTickCount64(); }
static int wsxd__would_block(void) { return WSAGetLastError() == WSAEWOULDBLOCK; }
static int wsxd__connect_goes_on(void) { return wsxd__would_block(); }
static int wsxd__no_debugger(void) { return !IsDebuggerPresent(); }
#define WSXD__TRAP() __debugbreak()

/* Through the wide API, since a user's folder need not fit the ANSI code page. */
static int wsxd__getenv(const char *name, char value[WSXD__MAX_PATH]) {
    wchar_t wide_name[32], wide[WSXD__MAX_PATH];
    DWORD length;
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, 32);
    length = GetEnvironmentVariableW(wide_name, wide, WSXD__MAX_PATH);
    if (length > 0 && length < WSXD__MAX_PATH &&
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, value, WSXD__MAX_PATH, NULL, NULL))
        return 1;
    return value[0] = 0;
}

static size_t wsxd__read_file(const char *path, char *text, size_t capacity) {
    wchar_t wide[WSXD__MAX_PATH];
    DWORD size = 0;
    HANDLE file;
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, WSXD__MAX_PATH)) return 0;
    file = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return 0;
    if (!ReadFile(file, text, (DWORD)capacity, &size, NULL)) size = 0;
    CloseHandle(file);
    return size;
}

static int wsxd__configure_socket(wsxd__socket fd) {
    u_long on = 1;
    SetHandleInformation((HANDLE)fd, HANDLE_FLAG_INHERIT, 0);
    return ioctlsocket(fd, (long)FIONBIO, &on) == 0;
}

/* Returns whether the socket became ready, or failed. Without a socket it sleeps. */
static int wsxd__wait_for(wsxd__socket fd, int what, int ms) {
    fd_set readable, writable, failed;
    struct timeval timeout;
    if (fd == WSXD__NO_SOCKET) {
        Sleep((DWORD)ms);
        return 0;
    }
    readable.fd_array[0] = writable.fd_array[0] = failed.fd_array[0] = fd;
    readable.fd_count = (what & WSXD__READABLE) != 0;
    writable.fd_count = (what & WSXD__WRITABLE) != 0;
    failed.fd_count = 1;
    timeout.tv_sec = ms / 1000;
    timeout.tv_usec = ms % 1000 * 1000;
    return select(0, &readable, &writable, &failed, &timeout) > 0;
}

#else

static int64_t wsxd__now_ms(void) {
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
#else /* -std=c99 hides it */
    struct timeval now;
    gettimeofday(&now, NULL);
    return (int64_t)now.tv_sec * 1000 + now.tv_usec / 1000;
#endif
}

static int wsxd__would_block(void) { return errno == EAGAIN || errno == EINTR; }
static int wsxd__connect_goes_on(void) { return errno == EINPROGRESS || errno == EINTR; }

static int wsxd__getenv(const char *name, char value[WSXD__MAX_PATH]) {
    const char *found = getenv(name);
    snprintf(value, WSXD__MAX_PATH, "%s", found ? found : "");
    return value[0] != 0;
}

static size_t wsxd__read_file(const char *path, char *text, size_t capacity) {
    ssize_t size;
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0) return 0;
    size = read(fd, text, capacity);
    close(fd);
    return size > 0 ? (size_t)size : 0;
}

/* Is 0 where the system does not tell. */
static int wsxd__no_debugger(void) {
    char status[2048];
    status[wsxd__read_file("/proc/self/status", status, sizeof status - 1)] = 0;
    return strstr(status, "\nTracerPid:\t0\n") != NULL;
}

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__))
#define WSXD__TRAP() __asm__ __volatile__("int3; nop") /* unlike raise, it adds no frames */
#else
#define WSXD__TRAP() raise(SIGTRAP)
#endif

static int wsxd__configure_socket(wsxd__socket fd) {
#ifdef SO_NOSIGPIPE
    wsxd__set_option(fd, SOL_SOCKET, SO_NOSIGPIPE, 1);
#endif
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

/* Returns whether the socket became ready, or failed. Without a socket it sleeps. */
static int wsxd__wait_for(wsxd__socket fd, int what, int ms) {
    struct pollfd watch;
    watch.fd = fd;
    watch.events = (short)((what & WSXD__READABLE ? POLLIN : 0) | (what & WSXD__WRITABLE ? POLLOUT : 0));
    return poll(&watch, 1, ms) > 0;
}

#endif

/* Returns how long to wait next, at most a second; 0 once the deadline has passed. */
static int wsxd__ms_until(int64_t deadline) {
    int64_t left = deadline == WSXD__FOR_EVER ? 1000 : deadline - wsxd__now_ms();
    return left < 0 ? 0 : left > 1000 ? 1000 : (int)left;
}

/* ==== Buffers and JSON text ==== */

enum { WSXD__MAX_LINE = 24 << 20, WSXD__MAX_RECORD = 17 << 20, WSXD__MAX_DETAIL = 16 << 20, WSXD__MAX_TRACE = 1 << 20 };

/* Once failed, for want of memory or at the limit of a line, its content must not be used. */
typedef struct {
    char *data;
    size_t size, capacity;
    int failed;
} wsxd__buffer;

static int wsxd__grow(wsxd__buffer *b, size_t extra) {
    size_t capacity = b->size + extra + (b->size + extra) / 4 + 64;
    char *data = NULL;
    if (!b->failed && extra <= WSXD__MAX_LINE && b->size <= WSXD__MAX_LINE) data = (char *)WSXD_REALLOC(b->data, capacity);
    if (!data) {
        b->failed = 1;
        return 0;
    }
    b->data = data;
    b->capacity = capacity;
    return 1;
}

WSXD__INLINE int wsxd__reserve(wsxd__buffer *b, size_t extra) {
    return b->capacity - b->size > extra || wsxd__grow(b, extra);
}

WSXD__INLINE void wsxd__cut(wsxd__buffer *b, size_t size) {
    b->size = size;
    b->failed = 0;
}

static void wsxd__release(wsxd__buffer *b) {
    WSXD_FREE(b->data);
    memset(b, 0, sizeof *b);
}

WSXD__INLINE void wsxd__put(wsxd__buffer *b, const char *data, size_t size) {
    if (size == 0 || !wsxd__reserve(b, size)) return;
    memcpy(b->data + b->size, data, size);
    b->size += size;
}

WSXD__INLINE void wsxd__put_text(wsxd__buffer *b, const char *text) { wsxd__put(b, text, strlen(text)); }
WSXD__INLINE void wsxd__put_char(wsxd__buffer *b, char c) { wsxd__put(b, &c, 1); }

static void wsxd__copy(wsxd__buffer *b, const char *data, size_t size) {
    wsxd__cut(b, 0);
    wsxd__put(b, data, size);
}

/* Writes backwards from end, and returns the first digit. */
static char *wsxd__digits(char *end, uint64_t value) {
    do *--end = (char)('0' + value % 10);
    while (value /= 10);
    return end;
}

static void wsxd__put_uint(wsxd__buffer *b, uint64_t value) {
    size_t count = 1;
    uint64_t limit;
    for (limit = 10; count < 20 && value >= limit; limit *= 10) count++;
    if (wsxd__reserve(b, count)) wsxd__digits(b->data + (b->size += count), value);
}

static void wsxd__put_int(wsxd__buffer *b, uint64_t bits) {
    if (bits >> 63) wsxd__put_char(b, '-');
    wsxd__put_uint(b, bits >> 63 ? 0 - bits : bits);
}

static const char wsxd__hex_digits[] = "0123456789abcdef";

static void wsxd__put_hex(wsxd__buffer *b, const void *data, size_t size) {
    const unsigned char *bytes = (const unsigned char *)data;
    size_t i;
    wsxd__put_char(b, '"');
    if (!wsxd__reserve(b, size > WSXD__MAX_LINE ? size : 2 * size)) return;
    for (i = 0; i < size; i++) {
        b->data[b->size++] = wsxd__hex_digits[bytes[i] >> 4];
        b->data[b->size++] = wsxd__hex_digits[bytes[i] & 15];
    }
    wsxd__put_char(b, '"');
}

/* Spreads 32 bits over eight hex digits at once. */
WSXD__INLINE void wsxd__hex_word(char *at, uint64_t x) {
    x = (x >> 16 | x << 32) & UINT64_C(0x0000ffff0000ffff);
    x = (x >> 8 | x << 16) & UINT64_C(0x00ff00ff00ff00ff);
    x = (x >> 4 | x << 8) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    x += UINT64_C(0x3030303030303030) + ((x + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101)) * 39;
    x = wsxd__little_endian((const char *)&x, 8);
    memcpy(at, &x, 8);
}

/* Writes them with commas between. */
static void wsxd__put_hashes(wsxd__buffer *b, const uint64_t *hashes, size_t count) {
    char *at;
    if (!wsxd__reserve(b, count > WSXD__MAX_LINE ? count : 19 * count)) return;
    at = b->data + b->size;
    b->size += 19 * count - 1;
    for (; count > 0; count--, at += 19) {
        uint64_t hash = *hashes++;
        at[0] = at[17] = '"';
        at[18] = ',';
        wsxd__hex_word(at + 1, hash >> 32);
        wsxd__hex_word(at + 9, hash & 0xffffffff);
    }
}

/* Returns the length of the multi-byte UTF-8 character at text, or 0. */
static size_t wsxd__utf8_length(const unsigned char *text, size_t size) {
    size_t i, length = text[0] < 0xc2 || text[0] > 0xf4 ? 0 : text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    if (length == 0 || length > size) return 0;
    if (text[1] < (text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80)) return 0;
    if (text[1] > (text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf)) return 0;
    for (i = 2; i < length; i++)
        if ((text[i] & 0xc0) != 0x80) return 0;
    return length;
}

/* A byte that is not UTF-8 shows as the Latin-1 character, so different bytes still look different. */
static void wsxd__put_quoted(wsxd__buffer *b, const char *text, size_t size) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t i = 0, plain = 0, length;
    wsxd__put_char(b, '"');
    while (i < size) {
        unsigned char c = bytes[i];
        length = c >= 0x80 ? wsxd__utf8_length(bytes + i, size - i) : c >= ' ' && c != '"' && c != '\\';
        if (length > 0) {
            i += length;
            continue;
        }
        wsxd__put(b, text + plain, i - plain);
        plain = ++i;
        if (c == '"' || c == '\\') {
            wsxd__put_char(b, '\\');
            wsxd__put_char(b, (char)c);
        } else {
            wsxd__put_text(b, "\\u00");
            wsxd__put_char(b, wsxd__hex_digits[c >> 4]);
            wsxd__put_char(b, wsxd__hex_digits[c & 15]);
        }
    }
    wsxd__put(b, text + plain, size - plain);
    wsxd__put_char(b, '"');
}

static void wsxd__put_string(wsxd__buffer *b, const char *text) {
    wsxd__put_quoted(b, text ? text : "", text ? strlen(text) : 0);
}

static int wsxd__given(const char *text) { return text && *text; }

static const char *wsxd__skip_bom(const char *text) { return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3; }

/* The game's own JSON, on one line. */
static void wsxd__put_raw(wsxd__buffer *b, const char *json) {
    const char *newline;
    for (json = wsxd__skip_bom(json); (newline = strchr(json, '\n')) != NULL; json = newline + 1) {
        wsxd__put(b, json, (size_t)(newline - json));
        wsxd__put_char(b, ' ');
    }
    wsxd__put_text(b, json);
}

WSXD__INLINE void wsxd__put_between(wsxd__buffer *b, const char *before, const char *text, const char *after) {
    size_t size = strlen(before) + strlen(text) + strlen(after);
    char *at;
    if (!wsxd__reserve(b, size)) return;
    at = b->data + b->size;
    b->size += size;
    memcpy(at, before, strlen(before));
    memcpy(at += strlen(before), text, strlen(text));
    memcpy(at + strlen(text), after, strlen(after));
}

WSXD__INLINE void wsxd__put_key(wsxd__buffer *b, const char *key) { wsxd__put_between(b, ",\"", key, "\":"); }

static void wsxd__put_string_if(wsxd__buffer *b, const char *key, const char *text) {
    if (!wsxd__given(text)) return;
    wsxd__put_key(b, key);
    wsxd__put_string(b, text);
}

static void wsxd__put_raw_if(wsxd__buffer *b, const char *key, const char *json) {
    if (!wsxd__given(json)) return;
    wsxd__put_key(b, key);
    wsxd__put_raw(b, json);
}

static void wsxd__put_uint_if(wsxd__buffer *b, const char *key, uint64_t value) {
    if (value == 0) return;
    wsxd__put_key(b, key);
    wsxd__put_uint(b, value);
}

/* Puts a comma unless this is the first item of its object or array. */
WSXD__INLINE void wsxd__next_item(wsxd__buffer *b) {
    if (b->size > 0 && b->data[b->size - 1] != '{' && b->data[b->size - 1] != '[') wsxd__put_char(b, ',');
}

static void wsxd__put_pairs(wsxd__buffer *b, const char *const *pairs) {
    for (; pairs && pairs[0] && pairs[1]; pairs += 2) {
        wsxd__next_item(b);
        wsxd__put_string(b, pairs[0]);
        wsxd__put_char(b, ':');
        wsxd__put_string(b, pairs[1]);
    }
}

WSXD__INLINE void wsxd__start_line(wsxd__buffer *b, const char *type) {
    wsxd__cut(b, 0);
    wsxd__put_between(b, "{\"type\":\"", type, "\"");
}

WSXD__INLINE void wsxd__start_tick_line(wsxd__buffer *b, const char *type, uint32_t tick) {
    wsxd__start_line(b, type);
    wsxd__put_key(b, "tick");
    wsxd__put_uint(b, tick);
}

WSXD__INLINE void wsxd__end_line(wsxd__buffer *b) { wsxd__put_text(b, "}\n"); }

/* ==== Floats: the fewest digits that read back exactly ====
 * Raffaello Giulietti's Schubfach method. It uses integers only, so neither the locale nor the
 * rounding mode matters, and the digits equal those of the Go and C# clients. */

enum { WSXD__MIN_POWER = -292, WSXD__MAX_POWER = 324, WSXD__BIG_WORDS = 40 };
typedef struct { uint64_t high, low; } wsxd__u128;
/* The leading 128 bits of each power of ten, rounded up; computed on first use. */
typedef struct { wsxd__u128 of[WSXD__MAX_POWER - WSXD__MIN_POWER + 1]; } wsxd__powers;

static wsxd__u128 wsxd__compute_power(int exponent) {
    uint32_t big[WSXD__BIG_WORDS] = {0};
    wsxd__u128 top = {0, 0};
    int i, step, bit;
    big[exponent < 0 ? WSXD__BIG_WORDS - 1 : 4] = 1;
    for (step = 0; step < abs(exponent); step++) {
        uint64_t carry = 0;
        for (i = 0; i < WSXD__BIG_WORDS; i++) {
            uint32_t *word = &big[exponent < 0 ? WSXD__BIG_WORDS - 1 - i : i];
            uint64_t wide = exponent < 0 ? carry << 32 | *word : (uint64_t)*word * 10 + carry;
            *word = (uint32_t)(exponent < 0 ? wide / 10 : wide);
            carry = exponent < 0 ? wide % 10 : wide >> 32;
        }
    }
    for (bit = WSXD__BIG_WORDS * 32 - 1; !(top.high >> 63); bit--) {
        top.high = top.high << 1 | top.low >> 63;
        top.low = top.low << 1 | (big[bit / 32] >> bit % 32 & 1);
    }
    if (exponent < 0 || exponent > 55) top.low++; /* 5^55 is the last to fit exactly */
    return top;
}

static wsxd__u128 wsxd__multiply(uint64_t a, uint64_t b) {
    uint64_t low = (a & 0xffffffff) * (b & 0xffffffff);
    uint64_t middle = (a >> 32) * (b & 0xffffffff) + (low >> 32);
    uint64_t cross = (a & 0xffffffff) * (b >> 32) + (middle & 0xffffffff);
    wsxd__u128 product;
    product.high = (a >> 32) * (b >> 32) + (middle >> 32) + (cross >> 32);
    product.low = a * b;
    return product;
}

/* Scales, and sets the lowest bit if anything was rounded off. */
static uint64_t wsxd__scale(wsxd__u128 power, uint64_t value) {
    wsxd__u128 product = wsxd__multiply(power.high, value);
    uint64_t fraction = product.low + wsxd__multiply(power.low, value).high;
    return (product.high + (fraction < product.low)) | (fraction > 1);
}

static int wsxd__floor_shift(int value, int bits) { return value >= 0 ? value >> bits : ~(~value >> bits); }

/* Returns digits such that digits * 10^*exponent reads back as significand * 2^binary. */
static uint64_t wsxd__shortest(wsxd__powers *powers, uint64_t significand, int binary, int narrow_below, int *exponent) {
    int k = wsxd__floor_shift(binary * 1262611 - (narrow_below ? 524031 : 0), 22);
    int shift = binary + wsxd__floor_shift(-k * 1741647, 19) + 1;
    wsxd__u128 *power = &powers->of[-k - WSXD__MIN_POWER];
    uint64_t lower, value, upper, digits, tens, odd = significand & 1;
    if (power->high == 0) *power = wsxd__compute_power(-k);
    lower = wsxd__scale(*power, (4 * significand - (narrow_below ? 1 : 2)) << shift) + odd;
    value = wsxd__scale(*power, 4 * significand << shift);
    upper = wsxd__scale(*power, (4 * significand + 2) << shift) - odd;
    digits = value / 4;
    tens = digits / 10 * 10;
    *exponent = k;
    if (digits >= 10 && (lower <= 4 * tens) != (4 * tens + 40 <= upper)) return lower <= 4 * tens ? tens : tens + 10;
    if ((lower <= 4 * digits) != (4 * digits + 4 <= upper)) return lower <= 4 * digits ? digits : digits + 1;
    return digits + (value > 4 * digits + 2 || (value == 4 * digits + 2 && (digits & 1)));
}

static void wsxd__put_decimal(wsxd__buffer *b, uint64_t digits, int exponent) {
    static const char zeros[] = "000000000000000";
    char text[20], *first = wsxd__digits(text + 20, digits);
    int count = (int)(text + 20 - first), point = count + exponent;
    while (count > 1 && first[count - 1] == '0') count--;
    if (point < -4 || point > 15) {
        wsxd__put_char(b, first[0]);
        if (count > 1) wsxd__put_char(b, '.');
        wsxd__put(b, first + 1, (size_t)count - 1);
        wsxd__put_text(b, point > 0 ? "e+" : "e-");
        if (abs(point - 1) < 10) wsxd__put_char(b, '0');
        wsxd__put_uint(b, (uint64_t)abs(point - 1));
    } else if (point <= 0) {
        wsxd__put_text(b, "0.");
        wsxd__put(b, zeros, (size_t)-point);
        wsxd__put(b, first, (size_t)count);
    } else if (point >= count) {
        wsxd__put(b, first, (size_t)count);
        wsxd__put(b, zeros, (size_t)(point - count));
        wsxd__put_text(b, ".0");
    } else {
        wsxd__put(b, first, (size_t)point);
        wsxd__put_char(b, '.');
        wsxd__put(b, first + point, (size_t)(count - point));
    }
}

static void wsxd__put_float(wsxd__buffer *b, wsxd__powers *powers, uint64_t bits, int is_double) {
    int fraction_bits = is_double ? 52 : 23, top = is_double ? 2047 : 255, exponent = 0;
    int biased = (int)(bits >> fraction_bits) & top, negative = (int)(bits >> (is_double ? 63 : 31));
    uint64_t hidden = (uint64_t)1 << fraction_bits, fraction = bits & (hidden - 1), digits = 0;
    if (biased == top) {
        wsxd__put_text(b, fraction ? "\"NaN\"" : negative ? "\"-Infinity\"" : "\"Infinity\"");
        return;
    }
    if (negative) wsxd__put_char(b, '-');
    if (biased || fraction)
        digits = wsxd__shortest(powers, biased ? hidden | fraction : fraction,
                                (biased ? biased : 1) - top / 2 - fraction_bits, fraction == 0 && biased > 1, &exponent);
    wsxd__put_decimal(b, digits, exponent);
}

/* ==== Records as JSON ==== */

typedef struct {
    const char *data;
    size_t size;
} wsxd__view;

typedef struct {
    int kind;
    wsxd__view name, text;
    uint64_t value;
} wsxd__field;

static wsxd__view wsxd__view_of(const wsxd__buffer *b) {
    wsxd__view view;
    view.data = b->data;
    view.size = b->failed ? 0 : b->size;
    return view;
}

static void wsxd__copy_view(wsxd__buffer *b, wsxd__view view) { wsxd__copy(b, view.data, view.size); }

static const char *wsxd__read_varint(const char *at, uint64_t *value) {
    int shift = 0;
    for (*value = 0; *at & 0x80; shift += 7) *value |= (uint64_t)(*at++ & 0x7f) << shift;
    *value |= (uint64_t)*at << shift;
    return at + 1;
}

static uint64_t wsxd__unzigzag(uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

/* Returns the next field. Only records that this client wrote are read. */
static const char *wsxd__read_field(const char *at, wsxd__field *field) {
    int kind = field->kind = *at++;
    if (kind == WSXD__END) return at;
    field->name.size = (unsigned char)*at++;
    field->name.data = at;
    at += field->name.size;
    if (wsxd__opens(kind)) return at;
    if (kind == WSXD__FLOAT || kind == WSXD__DOUBLE) {
        field->value = kind == WSXD__FLOAT ? wsxd__little_endian(at, 4) : wsxd__little_endian(at, 8);
        return at + (kind == WSXD__FLOAT ? 4 : 8);
    }
    field->text.data = at = wsxd__read_varint(at, &field->value);
    if (kind == WSXD__INT) field->value = wsxd__unzigzag(field->value);
    field->text.size = kind >= WSXD__STRING ? (size_t)field->value : 0;
    return at + field->text.size;
}

static void wsxd__put_value(wsxd__buffer *b, wsxd__powers *powers, const wsxd__field *field) {
    switch (field->kind) {
    case WSXD__OBJECT: wsxd__put_char(b, '{'); break;
    case WSXD__ARRAY: wsxd__put_char(b, '['); break;
    case WSXD__INT: wsxd__put_int(b, field->value); break;
    case WSXD__UINT: wsxd__put_uint(b, field->value); break;
    case WSXD__BOOL: wsxd__put_text(b, field->value ? "true" : "false"); break;
    case WSXD__STRING: wsxd__put_quoted(b, field->text.data, field->text.size); break;
    case WSXD__BYTES: wsxd__put_hex(b, field->text.data, field->text.size); break;
    default: wsxd__put_float(b, powers, field->value, field->kind == WSXD__DOUBLE);
    }
}

/* Adds a record's detail or its watch to a line, if it has that. Returns whether it has a watch. */
static int wsxd__put_part(wsxd__buffer *b, wsxd__powers *powers, wsxd__view record, int watch) {
    char closers[WSXD__MAX_DEPTH + 1] = {'}'};
    size_t offset = 0, start = 0;
    int depth = 0, in_watch = 0, has_watch = 0, own = 0;
    wsxd__field field;
    memset(&field, 0, sizeof field);
    while (offset < record.size && !b->failed) {
        offset = (size_t)(wsxd__read_field(record.data + offset, &field) - record.data);
        if (depth == 0) has_watch |= in_watch = field.kind == WSXD__WATCH || field.kind == WSXD__WATCH_JSON;
        if (in_watch == watch && !start) {
            wsxd__put_key(b, watch ? "watch" : "detail");
            start = b->size;
            if ((own = field.kind > WSXD__WATCH) != 0) wsxd__put(b, field.text.data, field.text.size);
            else wsxd__put_char(b, '{');
        }
        if (field.kind == WSXD__END) {
            if (in_watch == watch && (!watch || depth > 1)) wsxd__put_char(b, closers[depth]);
            depth--;
        } else if (in_watch == watch && field.kind < WSXD__WATCH) {
            wsxd__next_item(b);
            if (closers[depth] == '}') {
                wsxd__put_quoted(b, field.name.data, field.name.size);
                wsxd__put_char(b, ':');
            }
            wsxd__put_value(b, powers, &field);
        }
        if (wsxd__opens(field.kind)) closers[++depth] = field.kind == WSXD__ARRAY ? ']' : '}';
    }
    if (start && !own) wsxd__put_char(b, '}');
    if (start && b->size - start > WSXD__MAX_DETAIL) b->failed = 1;
    return has_watch;
}

/* Adds the game's own JSON, if there is any, to a record. */
static void wsxd__put_own(wsxd__buffer *record, int kind, const wsxd__buffer *json) {
    record->failed |= json->failed;
    if (json->size == 0 || !wsxd__reserve(record, WSXD__MAX_FIELD)) return;
    record->size = (size_t)(wsxd__put_field(record->data + record->size, kind, "", 0, json->size) - record->data);
    wsxd__put(record, json->data, json->size);
}

/* A tick's detail and watch, as a record, and its trace. */
typedef struct {
    wsxd__view record, trace;
    int traced;
    int plain; /* the line has a detail already, so it cannot have a state */
} wsxd__evidence;

static wsxd__evidence wsxd__evidence_of(const wsxd__buffer *record) {
    wsxd__evidence evidence;
    memset(&evidence, 0, sizeof evidence);
    if (record) evidence.record = wsxd__view_of(record);
    return evidence;
}

/* The last scope stands for all that are deeper. Each entry repeats its scopes and entity, so their bytes have a bound too. */
enum { WSXD__MAX_SCOPES = 33, WSXD__MAX_CONTEXT = 4 << 20 };

static void wsxd__put_entry(wsxd__buffer *b, const wsxd__field *entry, const wsxd__field *scopes, int depth, const wsxd__field *entity) {
    int i, shown = 0;
    wsxd__next_item(b);
    wsxd__put_text(b, "{\"site\":");
    wsxd__put_quoted(b, entry->name.data, entry->name.size);
    wsxd__put_key(b, "value");
    if (entry->kind == WSXD__CHECKPOINT) wsxd__put_hashes(b, &entry->value, 1);
    else wsxd__put_int(b, entry->value);
    if (entry->kind == WSXD__CHECKPOINT) wsxd__put_text(b, ",\"checkpoint\":true");
    if (entry->kind == WSXD__LOCAL_TRACE) wsxd__put_text(b, ",\"local\":true");
    for (i = 0; i < depth; i++) {
        if (scopes[i].kind == WSXD__HIDDEN_SCOPE) continue;
        wsxd__put_text(b, shown++ ? "," : ",\"scope\":[");
        wsxd__put_quoted(b, scopes[i].name.data, scopes[i].name.size);
    }
    if (shown) wsxd__put_char(b, ']');
    if (entity->kind == WSXD__ENTITY_NUMBER || entity->name.size > 0) wsxd__put_key(b, "entity");
    if (entity->kind == WSXD__ENTITY_NUMBER) wsxd__put_int(b, entity->value);
    else if (entity->name.size > 0) wsxd__put_quoted(b, entity->name.data, entity->name.size);
    wsxd__put_char(b, '}');
}

static void wsxd__put_trace(wsxd__buffer *b, const wsxd__evidence *e) {
    wsxd__field field, entity, scopes[WSXD__MAX_SCOPES];
    size_t offset = 0;
    int depth = 0;
    if (!e->traced) return;
    memset(&field, 0, sizeof field);
    scopes[0] = entity = field;
    wsxd__put_text(b, ",\"trace\":[");
    while (offset < e->trace.size) {
        offset = (size_t)(wsxd__read_field(e->trace.data + offset, &field) - e->trace.data);
        if (field.kind == WSXD__END) depth--;
        else if (wsxd__opens(field.kind)) scopes[depth++] = field;
        else if (field.kind == WSXD__ENTITY_NUMBER || field.kind == WSXD__ENTITY_NAME) entity = field;
        else wsxd__put_entry(b, &field, scopes, depth, &entity);
    }
    wsxd__put_char(b, ']');
}

/* ==== Patches. These are the steps of internal/patch/differ.go, which explains them. ==== */

enum {
    WSXD__NEARBY = 20, WSXD__WINDOW = 8, WSXD__STRIDE = 4, WSXD__DEBT_LIMIT = 128, WSXD__ENTITY_SIZE = 1024, WSXD__REPAYMENT = 8,
    WSXD__REACH = 16, WSXD__PROBE_GAP = 24, WSXD__IDLE_PROBES = 8192, WSXD__SAMPLE = 32, WSXD__STEP_WORTH = 6, WSXD__WASTE_LIMIT = 256
};
#define WSXD__PRIME1 UINT32_C(2654435761)
#define WSXD__PRIME2 UINT32_C(2246822519)
#define WSXD__PRIME3 UINT32_C(3266489917)
#define WSXD__PRIME4 UINT32_C(668265263)
#define WSXD__PRIME5 UINT32_C(374761393)

typedef struct {
    const char *base, *target;
    int32_t base_size, target_size, indexed, cursor, next_probe, misses;
    int shift;
    wsxd__buffer table; /* of int32_t */
    wsxd__buffer patch;
} wsxd__differ;

typedef struct { int32_t t, b; } wsxd__place; /* in the target and in the base */

WSXD__INLINE int32_t wsxd__least(int32_t a, int32_t b) { return a < b ? a : b; }
WSXD__INLINE int32_t wsxd__most(int32_t a, int32_t b) { return a > b ? a : b; }
WSXD__INLINE uint32_t wsxd__load32(const char *at) { return (uint32_t)wsxd__little_endian(at, 4); }
WSXD__INLINE uint64_t wsxd__load64(const char *at) { return wsxd__little_endian(at, 8); }
WSXD__INLINE uint32_t wsxd__rotate(uint32_t x, int n) { return x << n | x >> (32 - n); }

WSXD__INLINE uint32_t wsxd__round(uint32_t lane, const char *at) {
    lane = wsxd__rotate(lane + wsxd__load32(at) * WSXD__PRIME2, 13) * WSXD__PRIME1;
#if defined(__GNUC__) && !defined(__EMSCRIPTEN__)
    __asm__("" : "+r"(lane)); /* vectorized, this is several times slower */
#endif
    return lane;
}

/* XXH32 with seed 0. */
static uint32_t wsxd__checksum(const char *data, size_t size) {
    uint32_t a = WSXD__PRIME1 + WSXD__PRIME2, b = WSXD__PRIME2, c = 0, d = 0 - WSXD__PRIME1, h = WSXD__PRIME5;
    size_t i;
    for (i = 0; i + 16 <= size; i += 16) {
        a = wsxd__round(a, data + i);
        b = wsxd__round(b, data + i + 4);
        c = wsxd__round(c, data + i + 8);
        d = wsxd__round(d, data + i + 12);
    }
    if (i > 0) h = wsxd__rotate(a, 1) + wsxd__rotate(b, 7) + wsxd__rotate(c, 12) + wsxd__rotate(d, 18);
    for (h += (uint32_t)size; i + 4 <= size; i += 4) h = wsxd__rotate(h + wsxd__load32(data + i) * WSXD__PRIME3, 17) * WSXD__PRIME4;
    for (; i < size; i++) h = wsxd__rotate(h + (unsigned char)data[i] * WSXD__PRIME5, 11) * WSXD__PRIME1;
    h = (h ^ h >> 15) * WSXD__PRIME2;
    h = (h ^ h >> 13) * WSXD__PRIME3;
    return h ^ h >> 16;
}

/* Inserts the target from written up to at.t, and copies n bytes from at.b. */
WSXD__INLINE void wsxd__step(wsxd__differ *d, int32_t written, wsxd__place at, int32_t n) {
    size_t literal = (size_t)(at.t - written);
    int64_t seek = n > 0 ? (int64_t)at.b - d->cursor - (int64_t)literal : 0;
    char *out;
    if (!wsxd__reserve(&d->patch, literal + 15)) return;
    out = wsxd__put_varint(d->patch.data + d->patch.size, literal << 1 | (seek != 0));
    memcpy(out, d->target + written, literal);
    out += literal;
    if (seek) out = wsxd__put_varint(out, wsxd__zigzag((uint64_t)seek));
    d->patch.size = (size_t)(wsxd__put_varint(out, (uint64_t)n) - d->patch.data);
    d->cursor = at.b + n;
}

WSXD__INLINE int32_t wsxd__common_prefix(const char *a, const char *b, int32_t size) {
    int32_t n = 0;
    while (n + 8 <= size && wsxd__load64(a + n) == wsxd__load64(b + n)) n += 8;
    while (n < size && a[n] == b[n]) n++;
    return n;
}

WSXD__INLINE int wsxd__move_place(wsxd__place *at, int32_t t, int32_t b) {
    at->t += t;
    at->b += b;
    return 1;
}

WSXD__INLINE int wsxd__realign(const wsxd__differ *d, wsxd__place *at) {
    const char *target = d->target + at->t, *base = d->base + at->b;
    int32_t i, j, last = wsxd__least(WSXD__NEARBY, wsxd__least(d->target_size - at->t, d->base_size - at->b) - 4);
    for (i = 1; i <= last; i++)
        if (wsxd__load32(target + i) == wsxd__load32(base + i)) return wsxd__move_place(at, i, i);
    for (i = 1; i <= last; i++) {
        for (j = i - 1; j >= 0; j--) {
            if (wsxd__load32(target + i) == wsxd__load32(base + j)) return wsxd__move_place(at, i, j);
            if (wsxd__load32(base + i) == wsxd__load32(target + j)) return wsxd__move_place(at, j, i);
        }
    }
    return 0;
}

WSXD__INLINE int32_t *wsxd__slot(char *table, int shift, const char *window) {
    return (int32_t *)(void *)table + ((wsxd__load32(window) * WSXD__PRIME1 + wsxd__load32(window + 4)) * WSXD__PRIME2 >> shift);
}

static void wsxd__index(wsxd__differ *d, int32_t b, int32_t debt) {
    int32_t span = wsxd__least(debt, d->base_size / WSXD__REACH + 1) * WSXD__REACH;
    int32_t at = wsxd__most(d->indexed, wsxd__most(b - span, 0) / WSXD__STRIDE * WSXD__STRIDE);
    int32_t end = wsxd__least(b + span, d->base_size - WSXD__WINDOW);
    int shift = d->shift;
    if (d->indexed == 0) memset(d->table.data, 0, sizeof(int32_t) << (32 - shift));
    for (; at <= end; at += WSXD__STRIDE) *wsxd__slot(d->table.data, shift, d->base + at) = at;
    d->indexed = wsxd__most(at, WSXD__STRIDE);
}

WSXD__INLINE int wsxd__same_window(const wsxd__differ *d, int32_t t, int32_t b) {
    return b + WSXD__WINDOW <= d->base_size && wsxd__load64(d->base + b) == wsxd__load64(d->target + t);
}

static wsxd__place wsxd__scan(wsxd__differ *d, wsxd__place start, int32_t debt) {
    wsxd__place at;
    for (at.t = start.t; at.t + WSXD__WINDOW <= d->target_size; at.t += 1 + (at.t - start.t) / 256 * 2) {
        at.b = start.b + at.t - start.t;
        if (!wsxd__same_window(d, at.t, at.b)) {
            wsxd__index(d, start.b, debt + at.t - start.t + WSXD__DEBT_LIMIT);
            at.b = *wsxd__slot(d->table.data, d->shift, d->target + at.t);
            if (!wsxd__same_window(d, at.t, at.b)) continue;
        }
        while (at.t > start.t && at.b > 0 && d->target[at.t - 1] == d->base[at.b - 1]) wsxd__move_place(&at, -1, -1);
        return at;
    }
    start.t = d->target_size;
    return start;
}

static int wsxd__likeness(const wsxd__differ *d, int32_t t, int32_t b) {
    int i, equal = 0;
    if (b < 0 || b + WSXD__SAMPLE > d->base_size || t + WSXD__SAMPLE > d->target_size) return 0;
    for (i = 0; i < WSXD__SAMPLE; i++) equal += d->target[t + i] == d->base[b + i];
    return equal;
}

static int32_t wsxd__probe(const wsxd__differ *d, int32_t t) {
    int32_t at, best = -1;
    int n, most = 0;
    for (at = wsxd__most(t - WSXD__WINDOW + 1, 0); at <= t && at + WSXD__WINDOW <= d->target_size; at++) {
        int32_t from = *wsxd__slot(d->table.data, d->shift, d->target + at);
        if (!wsxd__same_window(d, at, from) || (n = wsxd__likeness(d, t, from + t - at)) <= most) continue;
        best = from + t - at;
        most = n;
    }
    return best;
}

static wsxd__place wsxd__next_place(wsxd__differ *d, wsxd__place at, int32_t debt) {
    wsxd__place next = at;
    int found = wsxd__realign(d, &next);
    if (debt > WSXD__DEBT_LIMIT) wsxd__index(d, at.b, debt);
    if (!found) return wsxd__scan(d, at, debt);
    if (at.b >= d->indexed || at.t < d->next_probe) return next;
    at.b = wsxd__probe(d, at.t);
    found = at.b >= 0 && wsxd__likeness(d, at.t, at.b) > wsxd__likeness(d, at.t, next.b - (next.t - at.t)) + 1;
    d->misses = found ? 0 : wsxd__least(d->misses + 1, d->base_size / WSXD__IDLE_PROBES);
    d->next_probe = at.t + WSXD__PROBE_GAP + d->misses;
    return found ? at : next;
}

static void wsxd__start_patch(wsxd__differ *d, wsxd__view base, wsxd__view target) {
    char head[16] = {1}, *at = wsxd__put_varint(head + 1, target.size);
    uint32_t sum = wsxd__checksum(target.data, target.size);
    int i;
    for (i = 0; i < 32; i += 8) *at++ = (char)(sum >> i);
    wsxd__copy(&d->patch, head, (size_t)(at - head));
    d->shift = 24;
    while (base.size / 8 >> (32 - d->shift)) d->shift--;
    wsxd__cut(&d->table, 0);
    if (base.size > 0 && !wsxd__reserve(&d->table, sizeof(int32_t) << (32 - d->shift))) base.size = 0;
    d->base = base.data;
    d->base_size = (int32_t)base.size;
    d->target = target.data;
    d->target_size = (int32_t)target.size;
    d->indexed = d->cursor = d->next_probe = d->misses = 0;
}

/* Returns the patch, which holds until the next one. It is empty for want of memory. */
static wsxd__view wsxd__make_patch(wsxd__differ *d, wsxd__view base, wsxd__view target) {
    wsxd__place at = {0, 0};
    int32_t written = 0, debt = 0, waste = 0, waste_from = 0;
    wsxd__start_patch(d, base, target);
    while (d->base_size > 0 && at.t < d->target_size) {
        int32_t n = wsxd__common_prefix(d->target + at.t, d->base + at.b, wsxd__least(d->target_size - at.t, d->base_size - at.b));
        if (n > 0) {
            wsxd__step(d, written, at, n);
            debt = wsxd__most(debt + at.t - written + 2 - wsxd__most(n - WSXD__ENTITY_SIZE, 0) / WSXD__REPAYMENT, 0);
            waste += wsxd__least(at.t - written, WSXD__NEARBY) + WSXD__STEP_WORTH - n;
            wsxd__move_place(&at, n, n);
            written = at.t;
        }
        if (waste <= 0) {
            waste = 0;
            waste_from = at.t;
        } else if (waste > WSXD__WASTE_LIMIT) {
            at.b = wsxd__least(at.b + at.t - waste_from, d->base_size);
            at.t = wsxd__least(2 * at.t - waste_from, d->target_size);
            waste = WSXD__WASTE_LIMIT / 2;
        }
        at = wsxd__next_place(d, at, debt);
    }
    at.t = d->target_size;
    if (written < at.t) wsxd__step(d, written, at, 0);
    return wsxd__view_of(&d->patch);
}

/* Only patches that this client made from this base are applied. */
static void wsxd__apply_patch(wsxd__buffer *out, const char *base, wsxd__view patch) {
    uint64_t head, n, cursor = 0;
    const char *at = wsxd__read_varint(patch.data + 1, &n) + 4;
    wsxd__cut(out, 0);
    if (!wsxd__reserve(out, (size_t)n)) return;
    while (at < patch.data + patch.size) {
        at = wsxd__read_varint(at, &head);
        wsxd__put(out, at, (size_t)(head >> 1));
        at += head >> 1;
        n = 0;
        if (head & 1) at = wsxd__read_varint(at, &n);
        cursor += (head >> 1) + wsxd__unzigzag(n);
        at = wsxd__read_varint(at, &n);
        if (n > 0) wsxd__put(out, base + cursor, (size_t)n);
        cursor += n;
    }
}

static const char wsxd__base64_digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void wsxd__put_base64(wsxd__buffer *b, const char *key, const void *data, size_t size) {
    const unsigned char *bytes = (const unsigned char *)data;
    size_t i;
    char *at;
    wsxd__put_between(b, ",\"", key, "\":\"");
    if (!wsxd__reserve(b, size / 3 * 4 + 5)) return;
    for (at = b->data + b->size, i = 0; i < size; i += 3, at += 4) {
        uint32_t group = (uint32_t)bytes[i] << 16;
        if (i + 1 < size) group |= (uint32_t)bytes[i + 1] << 8;
        if (i + 2 < size) group |= bytes[i + 2];
        at[0] = wsxd__base64_digits[group >> 18];
        at[1] = wsxd__base64_digits[group >> 12 & 63];
        at[2] = wsxd__base64_digits[group >> 6 & 63];
        at[3] = wsxd__base64_digits[group & 63];
    }
    memset(at - (i - size), '=', i - size);
    *at++ = '"';
    b->size = (size_t)(at - b->data);
}

/* Replaces the content with that of a JSON string, and returns whether that was base64. */
static int wsxd__read_base64(wsxd__buffer *b, const char *at) {
    unsigned char values[256];
    const unsigned char *in = (const unsigned char *)at + 1;
    uint32_t group = 0;
    int i, count = 0;
    char *out;
    wsxd__cut(b, 0);
    if (*at != '"' || !wsxd__reserve(b, strlen(at))) return 0;
    memset(values, 64, sizeof values);
    for (i = 0; i < 64; i++) values[(unsigned char)wsxd__base64_digits[i]] = (unsigned char)i;
    for (out = b->data; values[*in] < 64; in++) {
        group = group << 6 | values[*in];
        if (++count < 4) continue;
        for (count = 0, i = 16; i >= 0; i -= 8) *out++ = (char)(group >> i);
    }
    for (i = 6 * count - 8; i >= 0; i -= 8) *out++ = (char)(group >> i);
    b->size = (size_t)(out - b->data);
    return count != 1 && in[strspn((const char *)in, "=")] == '"';
}

static void wsxd__put_state(wsxd__buffer *b, wsxd__view patch) {
    wsxd__put_base64(b, "state", patch.data, patch.size);
    b->failed |= patch.size == 0;
}

/* ==== A queue of bytes. Its user sees to it that there is room. ==== */

typedef struct {
    char *data;
    size_t capacity, start, size;
} wsxd__ring;

static size_t wsxd__ring_index(const wsxd__ring *r, size_t offset) {
    return r->start + offset < r->capacity ? r->start + offset : r->start + offset - r->capacity;
}

static void wsxd__ring_read(const wsxd__ring *r, size_t offset, void *out, size_t size) {
    size_t at = wsxd__ring_index(r, offset), first = size < r->capacity - at ? size : r->capacity - at;
    if (size == 0) return;
    memcpy(out, r->data + at, first);
    memcpy((char *)out + first, r->data, size - first);
}

WSXD__INLINE void wsxd__ring_push(wsxd__ring *r, const void *data, size_t size) {
    size_t at = wsxd__ring_index(r, r->size), first = size < r->capacity - at ? size : r->capacity - at;
    if (size == 0) return;
    memcpy(r->data + at, data, first);
    if (size > first) memcpy(r->data, (const char *)data + first, size - first);
    r->size += size;
}

static void wsxd__ring_discard(wsxd__ring *r, size_t size) {
    /* Starting over keeps a healthy connection to a few pages. */
    r->start = size == r->size ? 0 : wsxd__ring_index(r, size);
    r->size -= size;
}

/* Returns whether there was memory. */
static int wsxd__ring_grow(wsxd__ring *r, size_t capacity) {
    char *data = (char *)WSXD_REALLOC(NULL, capacity);
    if (!data) return 0;
    wsxd__ring_read(r, 0, data, r->size);
    WSXD_FREE(r->data);
    r->data = data;
    r->capacity = capacity;
    r->start = 0;
    return 1;
}

/* ==== The states kept for pulled details ====
 * The newest is whole, and each older one is its trace and a patch from the one after it. So the
 * oldest can simply go. A label stands before and after each, so that they can be walked both ways. */

#define WSXD__NO_KEEP INT64_MAX
/* A search copies the state once for each tick that it goes back. After this many bytes it rests
 * until the next poll, so that the game's frame goes on. */
enum { WSXD__SEARCH_BYTES = 32 << 20, WSXD__MAX_WANTED = 64 };
/* Bounds the copying for the oldest tick, so that it is found before the daemon gives up. */
#define WSXD__MAX_SEARCH INT32_MAX

typedef struct { uint32_t tick, patch_size, trace_size, traced; } wsxd__label;

typedef struct {
    size_t max_ticks, max_bytes;
    int64_t keep_from; /* the daemon may still ask for the ticks from here on */
    int full;          /* of such ticks, until keep_from moves */
    int used;          /* the game leaves its states to the client */
    uint32_t tick;
    int traced;
    wsxd__buffer newest, trace; /* newest is empty if there is no state */
    wsxd__ring older;
    size_t count; /* of the older ones */
    uint32_t wanted[WSXD__MAX_WANTED]; /* ticks that the daemon waits for */
    size_t wanted_count;
    size_t cursor; /* in older: where the search for the first of them rests, or 0 */
    wsxd__buffer entry, found, spare;
} wsxd__history;

static size_t wsxd__entry_size(wsxd__label label) { return label.patch_size + label.trace_size + 2 * sizeof label; }

static wsxd__label wsxd__label_at(const wsxd__history *h, size_t offset) {
    wsxd__label label;
    wsxd__ring_read(&h->older, offset, &label, sizeof label);
    return label;
}

static void wsxd__forget_all(wsxd__history *h) { wsxd__cut(&h->newest, h->older.size = h->count = h->cursor = 0); }

static void wsxd__clear_history(wsxd__history *h) {
    wsxd__buffer *buffers[] = {&h->newest, &h->trace, &h->entry, &h->found, &h->spare};
    size_t i;
    for (i = 0; i < sizeof buffers / sizeof *buffers; i++) wsxd__release(buffers[i]);
    WSXD_FREE(h->older.data);
    memset(h, 0, sizeof *h);
}

/* Reads the entry that ends at *end, and moves that to its start. The entry holds until the next
 * call, and has its patch in place of a record. Returns its tick, or -1 for want of memory. */
static int64_t wsxd__step_back(wsxd__history *h, size_t *end, wsxd__evidence *e) {
    wsxd__label label = wsxd__label_at(h, *end - sizeof label);
    *e = wsxd__evidence_of(NULL);
    *end -= wsxd__entry_size(label);
    wsxd__cut(&h->entry, 0);
    if (!wsxd__reserve(&h->entry, label.patch_size + label.trace_size)) return -1;
    wsxd__ring_read(&h->older, *end + sizeof label, h->entry.data, label.patch_size + label.trace_size);
    e->record.data = h->entry.data;
    e->record.size = label.patch_size;
    e->trace.data = h->entry.data + label.patch_size;
    e->trace.size = label.trace_size;
    e->traced = (int)label.traced;
    return label.tick;
}

/* Turns a record into the one before it. Returns whether there was memory. */
static int wsxd__undo(wsxd__history *h, wsxd__buffer *state, wsxd__view patch) {
    wsxd__buffer later = *state;
    wsxd__apply_patch(&h->spare, later.data, patch);
    *state = h->spare;
    h->spare = later;
    return !state->failed;
}

static void wsxd__set_newest(wsxd__history *h, uint32_t tick, const wsxd__evidence *e) {
    wsxd__copy_view(&h->trace, e->trace);
    h->tick = tick;
    h->traced = e->traced && !h->trace.failed;
}

static wsxd__evidence wsxd__newest(const wsxd__history *h) {
    wsxd__evidence e = wsxd__evidence_of(&h->newest);
    e.trace = wsxd__view_of(&h->trace);
    e.traced = h->traced;
    return e;
}

static void wsxd__forget_from(wsxd__history *h, int64_t tick) {
    while (h->newest.size > 0 && h->tick >= tick) {
        wsxd__evidence e;
        int64_t earlier = h->count > 0 && wsxd__label_at(h, 0).tick < tick ? wsxd__step_back(h, &h->older.size, &e) : -1;
        if (earlier < 0 || !wsxd__undo(h, &h->newest, e.record)) {
            wsxd__forget_all(h);
            return;
        }
        wsxd__set_newest(h, (uint32_t)earlier, &e);
        if (h->older.size < h->cursor) h->cursor = 0;
        h->count--;
    }
}

/* Returns whether there was room. */
static int wsxd__push_older(wsxd__history *h, wsxd__view patch, const wsxd__evidence *next) {
    wsxd__label label;
    size_t size, taken = next->record.size + next->trace.size, max_count = WSXD__MAX_SEARCH / next->record.size;
    label.tick = h->tick;
    label.patch_size = (uint32_t)patch.size;
    label.trace_size = (uint32_t)h->trace.size;
    label.traced = (uint32_t)h->traced;
    taken += wsxd__entry_size(label);
    for (; h->count > 0; h->count--) {
        wsxd__label oldest = wsxd__label_at(h, 0);
        if (oldest.tick >= h->keep_from) break;
        if (h->older.size + taken <= h->max_bytes && h->count < max_count && h->count + 2 <= h->max_ticks) break;
        wsxd__ring_discard(&h->older, wsxd__entry_size(oldest));
        h->cursor -= h->cursor < wsxd__entry_size(oldest) ? h->cursor : wsxd__entry_size(oldest);
    }
    if (patch.size == 0 || h->older.size + taken > h->max_bytes || h->count >= max_count) return 0;
    if ((size = h->older.size + wsxd__entry_size(label)) > h->older.capacity) {
        size = size > 32 << 10 ? 2 * size : 64 << 10;
        if (!wsxd__ring_grow(&h->older, size < h->max_bytes ? size : h->max_bytes)) return 0;
    }
    wsxd__ring_push(&h->older, &label, sizeof label);
    wsxd__ring_push(&h->older, patch.data, patch.size);
    wsxd__ring_push(&h->older, h->trace.data, h->trace.size);
    wsxd__ring_push(&h->older, &label, sizeof label);
    h->count++;
    return 1;
}

/* Stores a copy, and forgets the versions that a rollback has undone. Returns whether the state
 * must be pushed instead, since those that the daemon may ask for leave no room. */
static int wsxd__keep(wsxd__history *h, wsxd__differ *d, uint32_t tick, const wsxd__evidence *e) {
    wsxd__forget_from(h, tick);
    if (e->record.size == 0 || e->record.size > WSXD__MAX_RECORD) return 0;
    if (h->full) return 1;
    if (h->newest.size > 0 && !wsxd__push_older(h, wsxd__make_patch(d, e->record, wsxd__view_of(&h->newest)), e)) {
        if (h->tick >= h->keep_from) return h->full = 1;
        wsxd__forget_all(h);
    }
    h->used = 1;
    wsxd__copy_view(&h->newest, e->record);
    wsxd__set_newest(h, tick, e);
    if (h->newest.failed) wsxd__forget_all(h);
    return 0;
}

/* Goes on looking for a tick, and returns whether it is done. *e is then empty if the tick is not kept. */
static int wsxd__search(wsxd__history *h, uint32_t tick, int64_t *budget, wsxd__evidence *e) {
    int64_t reached = h->tick;
    *e = wsxd__newest(h);
    if (tick < h->tick && h->count > 0 && tick >= wsxd__label_at(h, 0).tick) {
        if (h->cursor == 0) {
            wsxd__copy(&h->found, h->newest.data, h->newest.size);
            h->cursor = h->older.size;
        }
        for (; reached > tick; *budget -= (int64_t)h->found.size) {
            if (*budget <= 0) return 0;
            reached = wsxd__step_back(h, &h->cursor, e);
            if (reached < 0 || h->found.failed || !wsxd__undo(h, &h->found, e->record)) reached = -1;
        }
        e->record = wsxd__view_of(&h->found);
    }
    if (reached != tick) e->record.size = 0;
    h->cursor = 0;
    return 1;
}

/* ==== The client ==== */

enum {
    WSXD__FIRST_CONTRIBUTOR = WSXD_MAX_COMPONENTS,
    WSXD__UNDECLARED_PART = WSXD__FIRST_CONTRIBUTOR + WSXD_MAX_CONTRIBUTORS,
    WSXD__LOCAL_PART,
    WSXD__PART_COUNT,
    WSXD__NO_TICK = -1
};

typedef enum {
    WSXD__ABSENT,
    WSXD__CONNECTING,
    WSXD__UP,
    WSXD__BROKEN /* no more writing; its last events may be unread */
} wsxd__link;

typedef struct {
    int open, rollback, resume;
    int started; /* the daemon heard of it, or missed a tick of it */
    int traced;  /* the game traces, so an empty trace says something */
    int warned;  /* of a tick too large for the queue */
    int compare_trace, checkpointed, warned_of_trace;
    wsxd_detail_mode details;
    size_t component_count, contributor_count;
    size_t name_at[WSXD__UNDECLARED_PART]; /* offsets into part_names */
    uint32_t every[WSXD_MAX_CONTRIBUTORS];
    size_t last_extra; /* the size of the last pushed trace and detail */
    int64_t described, queued, confirmed, confirm_out, rewind_tick; /* ticks; see "Rollback" */
    int64_t settled; /* the last tick that was confirmed on any connection */
    uint64_t shed; /* ticks, which the daemon is told of, since it cannot tell them from those that a game leaves out */
} wsxd__match;

typedef struct {
    size_t size;
    char text[WSXD__MAX_NAME];
} wsxd__name;

typedef struct {
    int entity_kind; /* 0 for that of the scope around it */
    int64_t entity;
    size_t offset; /* of its field, once that is in the trace */
    wsxd__name name, entity_name;
} wsxd__scope;

/* Scopes enter the trace only when an entry needs them, so that passing through one costs little. */
typedef struct {
    int depth;   /* also counts those beyond the last */
    int written; /* how many are open in the trace */
    int current; /* how many of those have not been left */
    int changed; /* since the last entry */
    size_t entry_bytes, all_bytes;         /* of the names that one entry repeats, and that all do */
    wsxd__scope at[WSXD__MAX_SCOPES + 1]; /* by depth; the first holds only an entity */
} wsxd__scopes;

typedef struct {
    int describing, probing; /* a tick, or a checkpoint */
    int part, record_lost, watched;
    uint32_t tick;
    uint64_t hashes[WSXD__PART_COUNT];
    char written[WSXD__PART_COUNT];
} wsxd__parts;

/* How far a replay has come on this connection. */
typedef struct {
    int begun, breaking;
    int64_t latest;                  /* the tick that was sent or loaded last */
    int64_t given;                   /* that of the last input that the game got */
    int64_t next;                    /* that whose trace is being made */
    int64_t entries;                 /* of that trace, but for local ones */
    int64_t break_tick, break_entry; /* no entry is -1, for the start of the tick */
    const char *held;                /* a save or a load in the inbox, which waits for the ticks before it */
} wsxd__replay;

struct wsxd {
    wsxd_state state;
    wsxd__parts parts;
    wsxd__scopes scopes;

    int wait, replaying;
    char address[WSXD__MAX_PATH]; /* as given, or empty */
    char token[WSXD__MAX_PATH];
    wsxd__link link;
    wsxd__socket fd;
    int64_t last_dial;
    const char *complaint; /* a misuse that the next poll reports */
    wsxd_stats stats;

    wsxd__ring queue; /* lines enter whole, so the daemon always sees a prefix of what was queued */
    size_t queue_capacity, unflushed;
    size_t excess; /* the bytes of one large line, which do not count */

    int welcomed, streams; /* the daemon's first line was seen, and it offers the state stream */
    wsxd__buffer base;     /* the record of the last state that was queued */
    wsxd__differ differ;

    wsxd_snapshots snapshots;
    wsxd__replay replay;
    wsxd__match match;
    wsxd__history history;
    wsxd__buffer line, record, own, input, watch, trace, rewind, part_names;
    wsxd__buffer hello, begin;    /* without their ends; sent on each new connection */
    wsxd__buffer join, members;   /* whole lines; likewise */
    wsxd__buffer inbox, decoded;  /* from the daemon, and the strings of the last event */
    size_t inbox_used, inbox_scanned;
    wsxd__powers powers;
};

static int wsxd__recording(const wsxd *w) { return w && w->link == WSXD__UP && w->match.open; }

/* ==== The queue ==== */

/* How many sixteenths of the queue a line may fill. */
typedef enum {
    WSXD__OPTIONAL = 12,  /* details, traces and logs */
    WSXD__ESSENTIAL = 15, /* hashes, inputs, checks and packets */
    WSXD__URGENT = 16     /* lines that give the others their meaning */
} wsxd__priority;

/* How much may be queued before a call flushes without being asked. */
enum { WSXD__FLUSH_AFTER = 64 << 10 };

static void wsxd__break_link(wsxd *w) {
    if (w->link != WSXD__UP) return;
    w->link = WSXD__BROKEN;
    w->stats.lost_bytes += w->queue.size;
    w->queue.start = w->queue.size = w->excess = 0;
}

/* Gives up a connection on which a line that cannot be skipped was lost. The next starts from the present. */
static void wsxd__abandon_link(wsxd *w) {
    if (w->link != WSXD__UP) return;
    wsxd__break_link(w);
    wsxd__close_socket(w->fd);
    w->fd = WSXD__NO_SOCKET;
}

static int wsxd__fits(const wsxd *w, size_t size, wsxd__priority priority) {
    return w->queue.size - w->excess + size <= w->queue_capacity / 16 * (size_t)priority;
}

/* Whether a line may be the one beyond the capacity. That is worth its delay where the states after it are small patches. */
static int wsxd__may_exceed(const wsxd *w, size_t size) {
    return w->streams && w->excess == 0 && size > w->queue_capacity / 16 * WSXD__OPTIONAL / 2 && size <= WSXD__MAX_LINE;
}

/* Writes until the deadline: 0 for no waiting. Returns how much the socket took. */
static size_t wsxd__write(wsxd *w, const char *data, size_t size, int64_t deadline) {
    size_t done = 0;
    int ms;
    for (;;) {
        int64_t n = send(w->fd, data + done, WSXD__IO_SIZE(size - done), WSXD__SEND_FLAGS);
        if (n < 0 && !wsxd__would_block()) {
            wsxd__break_link(w);
            return done;
        }
        if (n > 0) done += (size_t)n;
        if (done == size || deadline == 0 || (ms = wsxd__ms_until(deadline)) == 0) return done;
        wsxd__wait_for(w->fd, WSXD__WRITABLE, ms);
    }
}

static void wsxd__drain(wsxd *w, int64_t deadline) {
    w->unflushed = 0;
    while (w->queue.size > 0) {
        size_t to_end = w->queue.capacity - w->queue.start, size = w->queue.size < to_end ? w->queue.size : to_end;
        size_t done = wsxd__write(w, w->queue.data + w->queue.start, size, deadline);
        if (w->link != WSXD__UP) return;
        wsxd__ring_discard(&w->queue, done);
        w->excess -= done < w->excess ? done : w->excess;
        if (done < size) return;
    }
}

static void wsxd__write_queue(wsxd *w) { wsxd__drain(w, w->wait ? WSXD__FOR_EVER : 0); }

static int wsxd__send_waiting(wsxd *w, const wsxd__buffer *line) {
    wsxd__drain(w, WSXD__FOR_EVER);
    return w->link == WSXD__UP && wsxd__write(w, line->data, line->size, WSXD__FOR_EVER) == line->size;
}

/* Returns whether the line was taken. */
static int wsxd__send(wsxd *w, const wsxd__buffer *line, wsxd__priority priority) {
    if (w->link != WSXD__UP || line->failed) return 0;
    if (!wsxd__fits(w, line->size, priority)) {
        size_t capacity = w->queue_capacity + line->size;
        if (w->wait) return wsxd__send_waiting(w, line);
        if (!wsxd__may_exceed(w, line->size)) return 0;
        if (capacity > w->queue.capacity && !wsxd__ring_grow(&w->queue, capacity + line->size / 8)) return 0;
        w->excess = line->size;
    }
    wsxd__ring_push(&w->queue, line->data, line->size);
    if ((w->unflushed += line->size) >= WSXD__FLUSH_AFTER) wsxd__write_queue(w);
    return 1;
}

/* Ticks after a lost begin, say, would count for the wrong match. */
static void wsxd__send_control(wsxd *w, const wsxd__buffer *line) {
    if (line->size > 0 && wsxd__send(w, line, WSXD__URGENT)) return;
    if (line->size > w->queue_capacity && w->link == WSXD__UP)
        w->complaint = "the match's setup is larger than the client's buffer: raise buffer_bytes";
    if (line->size > 0 || line->failed) wsxd__abandon_link(w);
}

static void wsxd__send_other(wsxd *w, wsxd__priority priority) {
    wsxd__end_line(&w->line);
    if (!wsxd__send(w, &w->line, priority)) w->stats.shed_other++;
}

/* ==== Rollback ====
 * Sending a tick again makes the daemon discard its old version and all later ticks. If that line
 * were simply shed, a later confirm would make the old version final: a false alarm. So the hashes
 * of the earliest such tick are held back as the "rewind", and no tick or confirm is queued before
 * it. Any other shed tick is only a gap. */

static int64_t wsxd__earlier(int64_t a, int64_t b) { return a < b ? a : b; }

static int wsxd__owed(const wsxd__match *m) {
    return m->open && m->rollback && (m->rewind_tick != WSXD__NO_TICK || wsxd__earlier(m->confirmed, m->queued) > m->confirm_out);
}

/* Queues the rewind and confirm that wait for room, and returns whether nothing is left. */
static int wsxd__settle(wsxd *w, wsxd__priority priority) {
    wsxd__match *m = &w->match;
    int64_t tick;
    if (!wsxd__owed(m)) return 1;
    if (m->rewind_tick != WSXD__NO_TICK) {
        if (!wsxd__send(w, &w->rewind, priority)) return 0;
        w->stats.shed_ticks--;
        m->shed--;
        m->queued = m->rewind_tick;
        m->rewind_tick = WSXD__NO_TICK;
    }
    tick = wsxd__earlier(m->confirmed, m->queued);
    if (tick <= m->confirm_out) return 1;
    wsxd__start_tick_line(&w->line, "confirm", (uint32_t)tick);
    wsxd__end_line(&w->line);
    if (!wsxd__send(w, &w->line, priority)) return 0;
    m->confirm_out = tick;
    return 1;
}

static void wsxd__shed_tick(wsxd *w) {
    wsxd__match *m = &w->match;
    int never_fits = !w->wait && w->line.size > w->queue_capacity / 16 * WSXD__ESSENTIAL && (!w->streams || w->line.size > WSXD__MAX_LINE);
    w->stats.shed_ticks++;
    m->shed++;
    if (never_fits && !m->warned) w->complaint = "a tick is too large for the client's buffer: raise buffer_bytes";
    m->warned |= never_fits;
    if (!m->rollback || m->described > m->queued) return;
    if (m->rewind_tick != WSXD__NO_TICK && m->described > m->rewind_tick) return;
    m->rewind_tick = m->described;
    wsxd__copy(&w->rewind, w->line.data, w->line.size);
    /* It would hold up all later ticks. A lost connection discards the old version too. */
    if (never_fits || w->line.failed || w->rewind.failed) wsxd__abandon_link(w);
}

void wsxd_confirm(wsxd *w, uint32_t tick) {
    int64_t last;
    if (!wsxd__recording(w) || !w->match.rollback) return;
    last = wsxd__earlier(tick, w->match.described);
    if (last > w->match.confirmed) w->match.confirmed = last;
    wsxd__settle(w, WSXD__ESSENTIAL);
}

void wsxd_flush(wsxd *w) {
    if (!w) return;
    wsxd__write_queue(w);
    if (wsxd__owed(&w->match) && wsxd__settle(w, WSXD__ESSENTIAL)) wsxd__write_queue(w);
}

/* ==== The state stream ==== */

/* Up to this size the game's own JSON goes as it is, so that the daemon reports a fault in it at once. */
enum { WSXD__MAX_PLAIN = 16 << 10 };

static void wsxd__take_welcome(wsxd *w, const char *line);

/* The game need not have polled yet. */
static void wsxd__peek_welcome(wsxd *w) {
    char text[1024];
    int64_t n = recv(w->fd, text, sizeof text - 1, MSG_PEEK);
    text[n > 0 ? n : 0] = 0;
    if (strchr(text, '\n')) wsxd__take_welcome(w, text);
}

static int wsxd__finish_optional(wsxd *w) {
    wsxd__end_line(&w->line);
    return w->line.size <= WSXD__MAX_LINE && wsxd__send(w, &w->line, WSXD__OPTIONAL);
}

/* Completes the line and sends it, or leaves it as it was. *extra is how much that added. The
 * detail comes after the trace, where a game's broken JSON harms less. */
static int wsxd__send_evidence(wsxd *w, const wsxd__evidence *e, size_t *extra) {
    size_t bare = w->line.size;
    int sent, streamed = w->streams && !e->plain && e->record.size > 0 && (e->record.data[0] <= WSXD__WATCH || e->record.size > WSXD__MAX_PLAIN);
    *extra = e->record.size;
    if (w->line.failed || e->record.size > WSXD__MAX_RECORD) return 0;
    wsxd__put_trace(&w->line, e);
    if (streamed) wsxd__put_state(&w->line, wsxd__make_patch(&w->differ, wsxd__view_of(&w->base), e->record));
    else if (wsxd__put_part(&w->line, &w->powers, e->record, 0)) wsxd__put_part(&w->line, &w->powers, e->record, 1);
    sent = wsxd__finish_optional(w);
    *extra = sent && streamed ? 0 : w->line.size - bare; /* the next patch may be far smaller */
    if (!sent) wsxd__cut(&w->line, bare);
    else if (streamed) wsxd__copy_view(&w->base, e->record);
    return sent;
}

static void wsxd__forget_unconfirmed(wsxd *w) {
    wsxd__match *m = &w->match;
    if (m->confirmed > m->settled) m->settled = m->confirmed;
    if (m->rollback) wsxd__forget_from(&w->history, m->settled + 1);
}

/* Sends the kept states that the daemon may still ask for, since the game may exit before it does. */
static void wsxd__hand_over(wsxd *w) {
    wsxd__history *h = &w->history;
    int64_t tick, first = h->keep_from == WSXD__NO_KEEP ? 0 : h->keep_from;
    wsxd__evidence e;
    size_t end;
    if (w->link != WSXD__UP || !w->streams) return;
    wsxd__forget_unconfirmed(w);
    if (h->newest.size == 0 || h->tick < first) return;
    /* The history's patches will do as they are, once the newest state is the daemon's base. */
    e = wsxd__newest(h);
    e.record = wsxd__make_patch(&w->differ, wsxd__view_of(&w->base), e.record);
    wsxd__cut(&w->base, 0);
    for (tick = h->tick, end = h->older.size; tick >= first; tick = wsxd__step_back(h, &end, &e)) {
        wsxd__start_tick_line(&w->line, "detail", (uint32_t)tick);
        wsxd__put_trace(&w->line, &e);
        wsxd__put_state(&w->line, e.record);
        if (!wsxd__finish_optional(w) || end == 0) return;
    }
}

/* ==== Matches ==== */

static void wsxd__copy_to_line(wsxd *w, const wsxd__buffer *start) {
    wsxd__copy(&w->line, start->data, start->size);
    w->line.failed |= start->failed;
}

/* Starts the match on this connection. The daemon holds no unconfirmed tick of an earlier one. */
static void wsxd__announce_match(wsxd *w) {
    wsxd__match *m = &w->match;
    wsxd__forget_unconfirmed(w); /* they may have been simulated again unseen */
    m->described = m->queued = m->confirmed = m->confirm_out = m->rewind_tick = WSXD__NO_TICK;
    if (w->link != WSXD__UP) return;
    wsxd__copy_to_line(w, &w->begin);
    if (m->resume || m->started) wsxd__put_text(&w->line, ",\"resume\":true");
    wsxd__end_line(&w->line);
    wsxd__send_control(w, &w->line);
    m->started = 1;
}

static void wsxd__name_part(wsxd *w, size_t part, const char *name) {
    if (!name) name = "";
    w->match.name_at[part] = w->part_names.size;
    wsxd__put(&w->part_names, name, strlen(name) + 1);
    wsxd__put_string(&w->begin, name);
}

static void wsxd__declare_parts(wsxd *w, const wsxd_match *match) {
    wsxd__buffer *b = &w->begin;
    size_t i;
    wsxd__cut(&w->part_names, 0);
    for (i = 0; i < WSXD_MAX_COMPONENTS && match->components[i]; i++) {
        wsxd__put_text(b, i ? "," : ",\"components\":[");
        wsxd__name_part(w, i, match->components[i]);
    }
    if (i > 0) wsxd__put_char(b, ']');
    w->match.component_count = i;
    for (i = 0; i < match->contributor_count; i++) {
        wsxd__put_text(b, i ? "},{\"name\":" : ",\"contributors\":[{\"name\":");
        wsxd__name_part(w, WSXD__FIRST_CONTRIBUTOR + i, match->contributors[i].name);
        wsxd__put_uint_if(b, "version", match->contributors[i].version);
        wsxd__put_uint_if(b, "every", match->contributors[i].every);
        w->match.every[i] = match->contributors[i].every ? match->contributors[i].every : 1;
    }
    if (i > 0) wsxd__put_text(b, "}]");
    w->match.contributor_count = i;
}

static void wsxd__put_field_type(wsxd__buffer *b, const wsxd_field_type *field) {
    size_t i;
    wsxd__put_string(b, field->path);
    wsxd__put_char(b, ':');
    if (field->layout && field->layout_count > 0) {
        for (i = 0; i < field->layout_count; i++) {
            wsxd__put_text(b, i ? "},{\"offset\":" : "[{\"offset\":");
            wsxd__put_uint(b, field->layout[i].offset);
            wsxd__put_key(b, "size");
            wsxd__put_uint(b, field->layout[i].size);
            wsxd__put_key(b, "name");
            wsxd__put_string(b, field->layout[i].name);
        }
        wsxd__put_text(b, "}]");
    } else if (field->names && field->names[0]) {
        for (i = 0; field->names[i]; i++) {
            wsxd__put_char(b, i ? ',' : '[');
            wsxd__put_string(b, field->names[i]);
        }
        wsxd__put_char(b, ']');
    } else {
        wsxd__put_string(b, field->type);
    }
}

static void wsxd__put_extras(wsxd__buffer *b, const wsxd_match_extras *extras) {
    size_t i;
    wsxd__put_raw_if(b, "authority", extras->authority ? "true" : NULL);
    if (extras->compare_trace) wsxd__put_raw_if(b, "compare", extras->compare_input ? "[\"trace\",\"input\"]" : "[\"trace\"]");
    else if (extras->compare_input) wsxd__put_raw_if(b, "compare", "[\"input\"]");
    for (i = 0; extras->field_types && i < extras->field_type_count; i++) {
        wsxd__put_text(b, i ? "," : ",\"fieldTypes\":{");
        wsxd__put_field_type(b, &extras->field_types[i]);
    }
    if (i > 0) wsxd__put_char(b, '}');
}

static void wsxd__describe_match(wsxd *w, const wsxd_match *match, const wsxd_match_extras *extras) {
    wsxd__buffer *b = &w->begin;
    uint64_t tick_ms;
    wsxd__start_line(b, "begin");
    wsxd__put_string_if(b, "match", match->id);
    wsxd__put_uint_if(b, "hashVersion", match->hash_version);
    wsxd__put_string_if(b, "content", match->content);
    wsxd__declare_parts(w, match);
    wsxd__put_raw_if(b, "rollback", match->rollback ? "true" : NULL);
    wsxd__put_raw_if(b, "spectator", match->spectator ? "true" : NULL);
    wsxd__put_uint_if(b, "ownerId", match->owner_id);
    wsxd__put_uint_if(b, "lobbyId", match->lobby_id);
    memcpy(&tick_ms, &match->tick_ms, 8);
    if (tick_ms) {
        wsxd__put_key(b, "tickMs");
        wsxd__put_float(b, &w->powers, tick_ms, 1);
    }
    wsxd__put_string_if(b, "detailMode", match->details == WSXD_PULL_DETAILS ? "pull" : NULL);
    if (extras) wsxd__put_extras(b, extras);
    wsxd__put_raw_if(b, "modList", match->mod_list);
    wsxd__put_raw_if(b, "setup", match->setup);
}

static void wsxd__next_tick(wsxd *w) {
    wsxd__cut(&w->input, 0);
    wsxd__cut(&w->watch, 0);
    wsxd__cut(&w->trace, 0);
    w->scopes.depth = w->scopes.written = w->scopes.current = w->scopes.changed = w->scopes.at[0].entity_kind = 0;
    w->scopes.entry_bytes = w->scopes.all_bytes = 0;
    w->replay.entries = 0;
}

void wsxd_begin(wsxd *w, const wsxd_match *match) { wsxd_begin_with(w, match, NULL); }

void wsxd_begin_with(wsxd *w, const wsxd_match *match, const wsxd_match_extras *extras) {
    size_t keep_ticks;
    if (!w) return;
    wsxd_end(w);
    if (match->contributor_count > WSXD_MAX_CONTRIBUTORS) {
        w->complaint = "a match has at most 120 contributors";
        return;
    }
    memset(&w->match, 0, sizeof w->match);
    wsxd__describe_match(w, match, extras);
    if (w->begin.failed || w->part_names.failed) {
        w->complaint = "there is no memory for the match's setup, or it is larger than 24 MiB";
        return;
    }
    w->match.open = 1;
    w->match.rollback = match->rollback;
    w->match.resume = match->resume;
    w->match.details = match->details;
    w->match.compare_trace = extras && extras->compare_trace;
    w->match.confirmed = w->match.settled = WSXD__NO_TICK;
    w->parts.describing = w->parts.probing = 0;
    wsxd__next_tick(w);
    wsxd__clear_history(&w->history);
    wsxd__announce_match(w);
    keep_ticks = match->keep_ticks ? match->keep_ticks : match->tick_ms >= 1 ? (size_t)(5000 / match->tick_ms) + 1 : 250;
    w->history.max_ticks = keep_ticks < (1 << 18) ? keep_ticks : (1 << 18);
    w->history.keep_from = WSXD__NO_KEEP;
    w->history.max_bytes = match->keep_bytes ? match->keep_bytes : 64 << 20;
}

void wsxd_end(wsxd *w) {
    if (!w || !w->match.open) return;
    if (!wsxd__settle(w, WSXD__URGENT)) wsxd__abandon_link(w);
    wsxd__hand_over(w);
    w->match.open = 0;
    wsxd__start_line(&w->line, "end");
    wsxd__put_uint_if(&w->line, "shed", w->match.shed);
    wsxd__end_line(&w->line);
    wsxd__send_control(w, &w->line);
    wsxd_flush(w);
}

/* ==== Stopping in a debugger, once, where a replay asked for that ==== */

/* Whether the game has inputs that it has yet to run. */
static int wsxd__owes_ticks(const wsxd__replay *r) { return r->given > r->latest; }

static void wsxd__break_here(wsxd *w, const char *place) {
    int alone = wsxd__no_debugger();
    w->replay.breaking = 0;
    wsxd__write_queue(w);
    fprintf(stderr, "wsxd: %s at %s of tick %lu\n", alone ? "no debugger is attached to stop" : "stopping", place, (unsigned long)w->replay.break_tick);
    fflush(stderr);
    if (!alone) WSXD__TRAP(); /* the game's own call is a few frames up */
}

/* Stops once the game has the tick's input and has sent the ticks before it. */
static void wsxd__break_at_start(wsxd *w) {
    const wsxd__replay *r = &w->replay;
    if (r->breaking && r->break_entry < 0 && r->next == r->break_tick && wsxd__owes_ticks(r)) wsxd__break_here(w, "the start");
}

static void wsxd__break_at_entry(wsxd *w) {
    const wsxd__replay *r = &w->replay;
    char place[40];
    if (r->next != r->break_tick || r->entries != r->break_entry) return;
    snprintf(place, sizeof place, "trace entry %lu", (unsigned long)r->entries);
    wsxd__break_here(w, place);
}

/* ==== Traces, with their scopes and checkpoints ==== */

WSXD__INLINE void wsxd__set_name(wsxd__name *name, const char *text) {
    size_t size = 0;
    for (; text && size < WSXD__MAX_NAME && text[size]; size++) name->text[size] = text[size];
    name->size = size;
}

WSXD__INLINE int wsxd__innermost(const wsxd__scopes *s) { return wsxd__least(s->depth, WSXD__MAX_SCOPES); }

int wsxd__scope_depth(const wsxd *w) { return w ? w->scopes.depth : 0; }

void wsxd_scope_push(wsxd *w, const char *name) {
    wsxd__scopes *s = w ? &w->scopes : NULL;
    if (!s || s->depth == INT32_MAX || ++s->depth > WSXD__MAX_SCOPES) return;
    s->changed = 1;
    s->at[s->depth].entity_kind = 0;
    wsxd__set_name(&s->at[s->depth].name, s->depth < WSXD__MAX_SCOPES ? name : "...");
}

void wsxd__leave_scopes(wsxd *w, int depth) {
    wsxd__scopes *s = w ? &w->scopes : NULL;
    if (!s || depth < 0 || depth >= s->depth) return;
    s->depth = depth;
    s->current = wsxd__least(s->current, depth);
    s->changed = 1;
    /* The deepest share one entity, so the one to return to is not known. */
    if (depth >= WSXD__MAX_SCOPES && s->at[WSXD__MAX_SCOPES].entity_kind) wsxd_entity_name(w, NULL);
}

void wsxd_scope_pop(wsxd *w) { wsxd__leave_scopes(w, wsxd__scope_depth(w) - 1); }

WSXD__INLINE wsxd__scope *wsxd__set_entity(wsxd__scopes *s, int kind, int64_t id) {
    wsxd__scope *scope = &s->at[wsxd__innermost(s)];
    s->changed = 1;
    scope->entity_kind = kind;
    scope->entity = id;
    scope->entity_name.size = 0;
    return scope;
}

void wsxd_entity(wsxd *w, int64_t id) {
    if (w) wsxd__set_entity(&w->scopes, WSXD__ENTITY_NUMBER, id);
}

void wsxd_entity_name(wsxd *w, const char *id) {
    if (w) wsxd__set_name(&wsxd__set_entity(&w->scopes, WSXD__ENTITY_NAME, 0)->entity_name, id);
}

WSXD__INLINE void wsxd__put_traced(wsxd__buffer *trace, int kind, const char *name, size_t size, uint64_t value) {
    if (wsxd__reserve(trace, WSXD__MAX_FIELD)) trace->size = (size_t)(wsxd__put_field(trace->data + trace->size, kind, name, size, value) - trace->data);
}

/* Brings the trace's scopes and entity up to date. */
static void wsxd__write_scopes(wsxd__scopes *s, wsxd__buffer *trace) {
    const wsxd__scope *owner = &s->at[0];
    int i, depth = wsxd__innermost(s);
    for (; s->written > s->current; s->written--) wsxd__put_char(trace, WSXD__END);
    s->entry_bytes = 0;
    for (i = 1; i <= depth; i++) {
        wsxd__scope *scope = &s->at[i];
        s->entry_bytes += scope->name.size + 3;
        if (scope->entity_kind) owner = scope;
        if (i <= s->written) continue;
        scope->offset = trace->size;
        wsxd__put_traced(trace, WSXD__SCOPE, scope->name.text, scope->name.size, 0);
    }
    s->written = s->current = depth;
    s->changed = 0;
    if (owner->entity_kind) s->entry_bytes += owner->entity_name.size + 3;
    if (owner->entity_kind) wsxd__put_traced(trace, owner->entity_kind, owner->entity_name.text, owner->entity_name.size, (uint64_t)owner->entity);
    else wsxd__put_traced(trace, WSXD__ENTITY_NAME, "", 0, 0);
}

static int wsxd__trace_full(const wsxd *w) { return w->trace.size > WSXD__MAX_TRACE || w->scopes.all_bytes > WSXD__MAX_CONTEXT; }

static void wsxd__add_entry(wsxd *w, int kind, const char *site, size_t size, uint64_t value) {
    w->match.traced = 1;
    if (kind != WSXD__LOCAL_TRACE) {
        if (WSXD__RARELY(w->replay.breaking)) wsxd__break_at_entry(w);
        w->replay.entries++;
    }
    if (wsxd__trace_full(w)) w->trace.failed = 1; /* a cut trace would look like a difference */
    if (w->trace.failed) return;
    if (w->scopes.changed) wsxd__write_scopes(&w->scopes, &w->trace);
    w->scopes.all_bytes += w->scopes.entry_bytes;
    wsxd__put_traced(&w->trace, kind, site, size, value);
}

void wsxd_trace_at(wsxd *w, const char *file, int line, int64_t value, int local) {
    char site[WSXD__MAX_NAME + 12], *end = site + sizeof site, *first = end;
    const char *at;
    size_t size;
    if (!wsxd__recording(w)) return;
    if (!file) file = "";
    if (line > 0) { /* the folder differs between builds, and may name a user */
        if ((at = strrchr(file, '/')) != NULL) file = at + 1;
        if ((at = strrchr(file, '\\')) != NULL) file = at + 1;
        first = wsxd__digits(end, (uint64_t)line);
        *--first = ':';
    }
    if ((size = strlen(file)) > WSXD__MAX_NAME) size = WSXD__MAX_NAME;
    memcpy(first -= size, file, size);
    wsxd__add_entry(w, local ? WSXD__LOCAL_TRACE : WSXD__TRACE, first, (size_t)(end - first), (uint64_t)value);
}

void wsxd_checkpoint(wsxd *w, const char *system, uint64_t hash) {
    if (!wsxd__recording(w)) return;
    if (!system) system = "";
    w->match.checkpointed = 1;
    wsxd__add_entry(w, WSXD__CHECKPOINT, system, strlen(system), hash);
}

/* A scope that is still open was either never left, or spans ticks and would show in only the first. So it is hidden. */
static void wsxd__finish_trace(wsxd *w) {
    wsxd__match *m = &w->match;
    int i;
    for (i = 1; !w->trace.failed && i <= w->scopes.current; i++) w->trace.data[w->scopes.at[i].offset] = WSXD__HIDDEN_SCOPE;
    if (!w->trace.failed || !wsxd__trace_full(w) || !(m->checkpointed || m->compare_trace)) return;
    w->stats.shed_details++;
    if (m->warned_of_trace) return;
    m->warned_of_trace = 1;
    wsxd_log(w, w->complaint = "a tick's trace was too large, and was dropped with its checkpoints: trace less");
}

/* ==== Ticks ==== */

void wsxd_input(wsxd *w, const char *json) {
    if (!w || !w->match.open) return;
    wsxd__cut(&w->input, 0);
    if (json) wsxd__put_raw(&w->input, json);
}

void wsxd_input_bytes(wsxd *w, const void *data, size_t size) {
    if (!w || !w->match.open) return;
    wsxd__cut(&w->input, 0);
    wsxd__put_hex(&w->input, data, size);
}

void wsxd_watch_json(wsxd *w, const char *json) {
    if (!w || !w->match.open) return;
    wsxd__cut(&w->watch, 0);
    if (json) wsxd__put_raw(&w->watch, json);
}

WSXD__INLINE void wsxd__put_hash_list(wsxd__buffer *b, const char *key, const uint64_t *hashes, size_t count) {
    if (count == 0) return;
    wsxd__put_key(b, key);
    wsxd__put_char(b, '[');
    wsxd__put_hashes(b, hashes, count);
    wsxd__put_char(b, ']');
}

/* All of a tick that is never shed alone. A replay would run a tick without its input. */
static void wsxd__put_essentials(wsxd *w, uint32_t tick, const wsxd_hashes *h, int detail_is_hash) {
    wsxd__buffer *b = &w->line;
    wsxd__start_tick_line(b, "tick", tick);
    wsxd__put_uint_if(b, "shed", w->match.shed);
    if (w->match.compare_trace && w->trace.failed) wsxd__put_text(b, ",\"partial\":true");
    if (h->engine || (h->component_count == 0 && !detail_is_hash)) {
        wsxd__put_key(b, "engine");
        wsxd__put_hashes(b, &h->engine, 1);
    }
    if (h->mods) {
        wsxd__put_key(b, "mods");
        wsxd__put_hashes(b, &h->mods, 1);
    }
    wsxd__put_hash_list(b, "components", h->components, h->component_count);
    wsxd__put_hash_list(b, "contributors", h->contributors, h->contributor_count);
    if (w->input.size > 0) {
        wsxd__put_key(b, "input");
        wsxd__put(b, w->input.data, w->input.size);
    }
    b->failed |= w->input.failed;
    if (detail_is_hash) wsxd__put_raw_if(b, "detail", h->detail);
}

static int wsxd__send_with_evidence(wsxd *w, const wsxd__evidence *e) {
    size_t *last = &w->match.last_extra;
    /* While the socket refuses bytes, this spares the game making a line that has no room. */
    if (!w->wait && w->queue.size > w->unflushed && !wsxd__fits(w, *last, WSXD__OPTIONAL) && !wsxd__may_exceed(w, *last)) return 0;
    return wsxd__send_evidence(w, e, last);
}

/* Sends the tick without its detail. A trace that counts toward its hash goes too, or else the line says that it is missing. */
static int wsxd__send_essentials(wsxd *w, int settled, const wsxd__evidence *e, int *shed) {
    size_t bare = w->line.size;
    if (w->match.compare_trace && e->trace.size > 0 && !w->line.failed) {
        if (settled && (w->wait || wsxd__fits(w, bare, WSXD__OPTIONAL))) {
            wsxd__put_trace(&w->line, e);
            if (wsxd__finish_optional(w)) return 1;
        }
        wsxd__cut(&w->line, bare);
        wsxd__put_text(&w->line, ",\"partial\":true");
        *shed = 1;
    }
    wsxd__end_line(&w->line);
    return settled && wsxd__send(w, &w->line, WSXD__ESSENTIAL);
}

static void wsxd__queue_tick(wsxd *w, uint32_t tick, const wsxd_hashes *h, wsxd__evidence *e, size_t detail_size) {
    wsxd__match *m = &w->match;
    int detail_is_hash = !h->engine && h->component_count == 0 && wsxd__given(h->detail);
    int settled = !m->rollback || wsxd__settle(w, WSXD__ESSENTIAL), pushing = m->details == WSXD_PUSH_DETAILS;
    m->described = tick;
    e->trace = wsxd__view_of(&w->trace);
    e->traced = m->traced && !w->trace.failed;
    wsxd__put_essentials(w, tick, h, detail_is_hash);
    if (m->details == WSXD_PULL_DETAILS && detail_size > 0) pushing = wsxd__keep(&w->history, &w->differ, tick, e);
    else if (m->details == WSXD_PULL_DETAILS) wsxd__forget_from(&w->history, tick);
    if (detail_size == 0 || detail_is_hash || m->details == WSXD_NO_DETAILS) {
        /* No detail will be asked of the client, so the trace and the watch go now. */
        e->record.size = m->details == WSXD_NO_DETAILS ? 0 : e->record.size - detail_size;
        if (detail_size > 0) e->record.data += detail_size;
        e->plain = detail_is_hash;
        pushing = e->traced || e->record.size > 0;
    }
    if (!(settled && pushing && wsxd__send_with_evidence(w, e))) {
        int shed = pushing;
        if (!wsxd__send_essentials(w, settled, e, &shed)) {
            wsxd__shed_tick(w);
            return;
        }
        if (shed) w->stats.shed_details++;
    }
    m->queued = tick;
}

/* Counts a tick that had no daemon to go to. */
static void wsxd__skip_tick(wsxd *w) {
    if (!w || !w->match.open) return;
    w->stats.shed_ticks++;
    w->match.shed++;
    w->match.started = 1;
    wsxd__next_tick(w);
}

/* Takes the detail from a record, to which it adds the watch. */
static void wsxd__send_tick(wsxd *w, uint32_t tick, const wsxd_hashes *hashes, wsxd__buffer *record) {
    size_t detail_size = record->size;
    wsxd__evidence evidence;
    if (w->replay.breaking && w->replay.break_tick == tick) wsxd__break_here(w, "the end");
    wsxd__finish_trace(w);
    wsxd__put_own(record, WSXD__WATCH_JSON, &w->watch);
    if (record->failed) {
        w->stats.shed_details++;
        wsxd__cut(record, detail_size = 0);
    }
    if (!w->welcomed && record->size > 0) wsxd__peek_welcome(w);
    evidence = wsxd__evidence_of(record);
    wsxd__queue_tick(w, tick, hashes, &evidence, detail_size);
    if (w->streams && w->match.details == WSXD_PUSH_DETAILS && record->size > 0) wsxd__write_queue(w); /* the game may crash before it polls */
    wsxd__next_tick(w);
    w->replay.latest = tick;
    w->replay.next = (int64_t)tick + 1;
    wsxd__break_at_start(w);
}

static wsxd__buffer *wsxd__own_record(wsxd *w, const char *json) {
    wsxd__cut(&w->own, 0);
    if (!json) return &w->own;
    wsxd__cut(&w->line, 0);
    wsxd__put_raw(&w->line, json);
    wsxd__put_own(&w->own, WSXD__DETAIL_JSON, &w->line);
    return &w->own;
}

void wsxd_tick(wsxd *w, uint32_t tick, const wsxd_hashes *hashes) {
    if (wsxd__recording(w)) wsxd__send_tick(w, tick, hashes, wsxd__own_record(w, hashes->detail));
    else wsxd__skip_tick(w);
}

static void wsxd__answer(wsxd *w, uint32_t tick, wsxd__evidence evidence) {
    size_t extra;
    if (w->link != WSXD__UP) return;
    if (evidence.record.size > 0) {
        wsxd__start_tick_line(&w->line, "detail", tick);
        if (wsxd__send_evidence(w, &evidence, &extra)) return;
        w->stats.shed_details++;
    }
    wsxd__start_tick_line(&w->line, "detail", tick);
    wsxd__put_text(&w->line, ",\"detail\":null}\n");
    wsxd__send(w, &w->line, WSXD__ESSENTIAL);
}

static void wsxd__serve(wsxd *w, int64_t budget) {
    wsxd__history *h = &w->history;
    wsxd__evidence e;
    while (h->wanted_count > 0 && wsxd__search(h, h->wanted[0], &budget, &e)) {
        wsxd__answer(w, h->wanted[0], e);
        memmove(h->wanted, h->wanted + 1, --h->wanted_count * sizeof *h->wanted);
    }
}

/* Notes that the daemon asks for a kept state. */
static void wsxd__want(wsxd *w, uint32_t tick) {
    if (w->history.wanted_count == WSXD__MAX_WANTED) wsxd__answer(w, tick, wsxd__evidence_of(NULL));
    else w->history.wanted[w->history.wanted_count++] = tick;
    wsxd__serve(w, WSXD__SEARCH_BYTES);
}

void wsxd_detail(wsxd *w, uint32_t tick, const char *json) {
    if (w) wsxd__answer(w, tick, wsxd__evidence_of(wsxd__own_record(w, json)));
}

/* ==== The state writer's other part ==== */

void wsxd__drop_record(wsxd_state *s) {
    if (s->at) s->client->parts.record_lost = 1;
    s->at = s->limit = NULL;
}

/* Returns the position to write at, or NULL. */
static char *wsxd__open_record(wsxd_state *s, size_t size, size_t extra) {
    wsxd__buffer *record = &s->client->record;
    wsxd__cut(record, size);
    if (extra > WSXD__MAX_RECORD || size + extra > WSXD__MAX_RECORD || !wsxd__reserve(record, extra + WSXD__MAX_FIELD)) {
        s->client->parts.record_lost = 1;
        return s->at = s->limit = NULL;
    }
    s->at = record->data + size;
    s->limit = record->data + record->capacity - WSXD__MAX_FIELD;
    return s->at;
}

char *wsxd__grow_record(wsxd_state *s, size_t extra) { return wsxd__open_record(s, (size_t)(s->at - s->client->record.data), extra); }

static void wsxd__start_state(wsxd *w, uint32_t tick, int probing) {
    w->parts.describing = !probing;
    w->parts.probing = probing;
    w->parts.tick = tick;
    w->parts.part = WSXD__LOCAL_PART;
    w->parts.record_lost = w->parts.watched = w->state.depth = 0;
    w->state.at = w->state.limit = NULL;
    memset(w->parts.written, 0, sizeof w->parts.written);
}

wsxd_state *wsxd_state_begin(wsxd *w, uint32_t tick) {
    if (!wsxd__recording(w)) {
        wsxd__skip_tick(w);
        return NULL;
    }
    wsxd__start_state(w, tick, 0);
    if (w->match.details != WSXD_NO_DETAILS) wsxd__open_record(&w->state, 0, 0);
    return &w->state;
}

/* Returns the part with this name among count of them, or -1. */
static int wsxd__find_part(const wsxd *w, int first, size_t count, const char *name) {
    int part;
    for (part = first; w->match.open && part < first + (int)count; part++)
        if (strcmp(w->part_names.data + w->match.name_at[part], name) == 0) return part;
    return -1;
}

static uint64_t wsxd__part_hash(const wsxd *w, int part) {
    return w->parts.written[part] ? w->parts.hashes[part] : UINT64_C(0x243f6a8885a308d3);
}

static void wsxd__switch_part(wsxd *w, int part) {
    w->parts.hashes[w->parts.part] = w->state.hash;
    w->state.hash = wsxd__part_hash(w, part);
    w->parts.written[w->parts.part = part] = 1;
}

void wsxd__enter_part(wsxd_state *s, const char *name) {
    wsxd *w = s->client;
    int part = wsxd__find_part(w, 0, w->match.component_count, name);
    if (part < 0) part = wsxd__find_part(w, WSXD__FIRST_CONTRIBUTOR, w->match.contributor_count, name);
    if (part < 0) part = strcmp(name, "local") == 0 ? WSXD__LOCAL_PART : WSXD__UNDECLARED_PART;
    wsxd__switch_part(w, part);
}

void wsxd_watch(wsxd_state *s) {
    if (!s) return;
    while (s->depth > 0) wsxd_pop(s);
    wsxd__switch_part(s->client, WSXD__LOCAL_PART);
    wsxd__write_field(s, WSXD__WATCH, "", 0, 0, 0);
    s->depth = s->client->parts.watched = 1;
}

static int wsxd__part_due(const wsxd *w, int part) { return w->parts.tick % w->match.every[part - WSXD__FIRST_CONTRIBUTOR] == 0; }

int wsxd_due(const wsxd_state *s, const char *contributor) {
    int part = s ? wsxd__find_part(s->client, WSXD__FIRST_CONTRIBUTOR, s->client->match.contributor_count, contributor) : -1;
    return part >= 0 && wsxd__part_due(s->client, part);
}

static void wsxd__add_text(wsxd_state *s, int kind, const char *name, const char *data, size_t size) {
    if (!name) name = "";
    if (!data) {
        data = "";
        size = 0;
    }
    if (s->depth == 0) wsxd__enter_part(s, name);
    s->hash = wsxd__mix(s->hash, wsxd__hash_text(data, size) ^ wsxd__hash_text(name, strlen(name)));
    if (!s->at || !wsxd__grow_record(s, size)) return;
    s->at = wsxd__put_field(s->at, kind, name, strlen(name), size);
    memcpy(s->at, data, size);
    s->at += size;
}

void wsxd_string(wsxd_state *s, const char *name, const char *text) {
    if (s) wsxd__add_text(s, WSXD__STRING, name, text, text ? strlen(text) : 0);
}

void wsxd_bytes(wsxd_state *s, const char *name, const void *data, size_t size) {
    if (s) wsxd__add_text(s, WSXD__BYTES, name, (const char *)data, size);
}

/* Never returns 0, which means "not computed". */
static uint64_t wsxd__finish_hash(uint64_t hash) {
    hash = (hash ^ (hash >> 32)) * WSXD__HASH_CARRY;
    return hash ? hash ^ (hash >> 29) : 1;
}

static wsxd_hashes wsxd__finish_parts(wsxd *w) {
    uint64_t engine;
    wsxd_hashes h;
    int part;
    memset(&h, 0, sizeof h);
    h.components = w->parts.hashes;
    h.component_count = w->match.component_count;
    h.contributors = w->parts.hashes + WSXD__FIRST_CONTRIBUTOR;
    h.contributor_count = w->match.contributor_count;
    w->parts.hashes[w->parts.part] = w->state.hash;
    engine = wsxd__part_hash(w, WSXD__UNDECLARED_PART);
    for (part = 0; part < (int)h.component_count; part++) {
        w->parts.hashes[part] = wsxd__finish_hash(wsxd__part_hash(w, part));
        engine = wsxd__mix(engine, w->parts.hashes[part]);
    }
    for (part = WSXD__FIRST_CONTRIBUTOR; part < WSXD__FIRST_CONTRIBUTOR + (int)h.contributor_count; part++)
        w->parts.hashes[part] = w->parts.written[part] && wsxd__part_due(w, part) ? wsxd__finish_hash(w->parts.hashes[part]) : 0;
    if (w->parts.written[WSXD__UNDECLARED_PART] || h.component_count == 0) h.engine = wsxd__finish_hash(engine);
    return h;
}

void wsxd_state_send(wsxd_state *s) {
    wsxd *w = s ? s->client : NULL;
    wsxd_hashes hashes;
    if (!w || !w->parts.describing) return;
    w->parts.describing = 0;
    if (!wsxd__recording(w)) {
        wsxd__skip_tick(w);
        return;
    }
    while (s->depth > 0) wsxd_pop(s);
    hashes = wsxd__finish_parts(w);
    wsxd__cut(&w->record, s->at ? (size_t)(s->at - w->record.data) : 0);
    s->at = s->limit = NULL; /* the watch may move the record */
    if (w->parts.record_lost) w->stats.shed_details++;
    if (w->parts.watched) wsxd__cut(&w->watch, 0);
    wsxd__send_tick(w, w->parts.tick, &hashes, &w->record);
}

void wsxd_checkpoint_state(wsxd *w, const char *system, void (*describe)(wsxd_state *s, void *game), void *game) {
    wsxd_state state; /* the tick's own description may be under way */
    wsxd__parts parts;
    wsxd_hashes h;
    size_t i;
    if (!wsxd__recording(w) || !describe || w->parts.probing) return;
    state = w->state;
    parts = w->parts;
    wsxd__start_state(w, 1, 1); /* at tick 1, only those contributors are due that always are */
    describe(&w->state, game);
    if (!w->parts.probing) return; /* describe began a tick, which may have moved the record */
    while (w->state.depth > 0) wsxd_pop(&w->state);
    h = wsxd__finish_parts(w);
    for (i = 0; i < h.component_count; i++) h.engine = wsxd__mix(h.engine, h.components[i]);
    for (i = 0; i < h.contributor_count; i++) h.engine = wsxd__mix(h.engine, h.contributors[i]);
    w->state = state;
    w->parts = parts;
    wsxd_checkpoint(w, system, wsxd__finish_hash(h.engine));
}

/* ==== Other messages ==== */

void wsxd_check(wsxd *w, uint32_t tick, int ok, const wsxd_reason *reasons, size_t reason_count) {
    size_t i;
    if (!wsxd__recording(w)) return;
    wsxd__start_tick_line(&w->line, "check", tick);
    wsxd__put_raw_if(&w->line, "ok", ok ? "true" : "false");
    for (i = 0; i < reason_count; i++) {
        wsxd__put_text(&w->line, i ? "},{\"code\":" : ",\"reasons\":[{\"code\":");
        wsxd__put_int(&w->line, (uint64_t)reasons[i].code);
        wsxd__put_key(&w->line, "text");
        wsxd__put_string(&w->line, reasons[i].text);
    }
    if (i > 0) wsxd__put_text(&w->line, "}]");
    wsxd__send_other(w, WSXD__ESSENTIAL);
}

void wsxd_log(wsxd *w, const char *text) {
    if (!w || w->link != WSXD__UP) return;
    wsxd__start_line(&w->line, "log");
    wsxd__put_key(&w->line, "text");
    wsxd__put_string(&w->line, text);
    wsxd__send_other(w, WSXD__OPTIONAL);
}

void wsxd_packet(wsxd *w, uint64_t from, const void *data, size_t size) {
    if (!w || w->link != WSXD__UP) return;
    wsxd__start_line(&w->line, "packet");
    wsxd__put_key(&w->line, "peer");
    wsxd__put_uint(&w->line, from);
    wsxd__put_key(&w->line, "data");
    wsxd__put_hex(&w->line, data, size);
    wsxd__send_other(w, WSXD__ESSENTIAL);
}

void wsxd_join(wsxd *w, const char *lobby, const char *secret, const char *server) {
    if (!w) return;
    wsxd__start_line(&w->join, "join");
    wsxd__put_string_if(&w->join, "lobby", lobby);
    wsxd__put_string_if(&w->join, "secret", secret);
    wsxd__put_string_if(&w->join, "server", server);
    wsxd__end_line(&w->join);
    wsxd__send_control(w, &w->join);
}

void wsxd_leave(wsxd *w) {
    if (!w) return;
    wsxd__start_line(&w->join, "leave");
    wsxd__end_line(&w->join);
    wsxd__send_control(w, &w->join);
}

void wsxd_members(wsxd *w, uint64_t self, const wsxd_member *others, size_t count) {
    wsxd__buffer *b;
    size_t i;
    if (!w) return;
    wsxd__start_line(b = &w->members, "members");
    wsxd__put_key(b, "self");
    wsxd__put_uint(b, self);
    wsxd__put_text(b, ",\"members\":[");
    for (i = 0; i < count; i++) {
        wsxd__put_text(b, i ? ",{\"id\":" : "{\"id\":");
        wsxd__put_uint(b, others[i].id);
        wsxd__put_key(b, "name");
        wsxd__put_string(b, others[i].name);
        wsxd__put_text(b, ",\"keys\":{");
        wsxd__put_pairs(b, others[i].keys);
        wsxd__put_text(b, "}}");
    }
    wsxd__put_char(b, ']');
    wsxd__end_line(b);
    wsxd__send_control(w, b);
}

/* ==== Finding the daemon ==== */

static int wsxd__path_below(const char *variable, const char *below, char path[WSXD__MAX_PATH]) {
    if (!wsxd__getenv(variable, path) || strlen(path) + strlen(below) >= WSXD__MAX_PATH) return 0;
    memcpy(path + strlen(path), below, strlen(below) + 1);
    return 1;
}

static int wsxd__address_file(char path[WSXD__MAX_PATH]) {
    if (wsxd__getenv("WSXD_ADDRESS_FILE", path)) return 1;
#if defined(_WIN32)
    return wsxd__path_below("LOCALAPPDATA", "\\wsxd\\address", path);
#elif defined(__APPLE__)
    return wsxd__path_below("HOME", "/Library/Application Support/wsxd/address", path);
#else
    return (wsxd__path_below("XDG_DATA_HOME", "/wsxd/address", path) && path[0] == '/') ||
           wsxd__path_below("HOME", "/.local/share/wsxd/address", path);
#endif
}

static void wsxd__file_value(const char *text, const char *key, char value[WSXD__MAX_PATH]) {
    size_t length, key_length = strlen(key);
    value[0] = 0;
    for (text = wsxd__skip_bom(text); *text; text += length + (text[length] != 0)) {
        length = strcspn(text, "\r\n");
        if (strncmp(text, key, key_length) == 0)
            snprintf(value, WSXD__MAX_PATH, "%.*s", (int)(length - key_length), text + key_length);
    }
}

/* Sets the address, empty if nothing names a daemon, the fallback for a sandbox that hides it, and the client's token. */
static void wsxd__find_daemon(wsxd *w, char address[WSXD__MAX_PATH], char fallback[WSXD__MAX_PATH]) {
    char text[8 << 10];
    fallback[0] = 0;
    if (w->address[0]) {
        memcpy(address, w->address, WSXD__MAX_PATH);
    } else if (wsxd__getenv("WSXD_SOCKET", address)) {
        if (!wsxd__getenv("WSXD_SOCKET_FALLBACK", fallback)) fallback[0] = 0;
        wsxd__getenv("WSXD_SOCKET_TOKEN", w->token);
    } else {
        text[wsxd__address_file(address) ? wsxd__read_file(address, text, sizeof text - 1) : 0] = 0;
        wsxd__file_value(text, "socket=", address);
        wsxd__file_value(text, "fallback=", fallback);
        wsxd__file_value(text, "token=", w->token);
    }
}

/* Moves past a lower-case prefix, in any letter case. */
static int wsxd__take_prefix(const char **text, const char *prefix) {
    size_t i;
    for (i = 0; prefix[i]; i++)
        if ((*text)[i] != prefix[i] && !(prefix[i] >= 'a' && (*text)[i] == prefix[i] - 32)) return 0;
    *text += i;
    return 1;
}

static uint64_t wsxd__take_uint(const char **text) {
    uint64_t value = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) value = value * 10 + (uint64_t)(**text - '0');
    return value;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in tcp;
    wsxd__unix_address local;
} wsxd__address;

/* Returns the address's size, or 0. It takes loopback only, so that neither a name lookup nor a
 * typing mistake can send the token and the game's state elsewhere. */
static wsxd__length wsxd__parse_address(const char *text, wsxd__address *address) {
    uint64_t port;
    memset(address, 0, sizeof *address);
    if (wsxd__take_prefix(&text, "unix:")) {
        if (!*text || strlen(text) >= sizeof address->local.sun_path) return 0;
        address->local.sun_family = AF_UNIX;
        memcpy(address->local.sun_path, text, strlen(text));
        return sizeof address->local;
    }
    if (!wsxd__take_prefix(&text, "tcp:127.0.0.1:") && !wsxd__take_prefix(&text, "tcp:localhost:")) return 0;
    if (strlen(text) > 5 || (port = wsxd__take_uint(&text)) == 0 || port > 65535 || *text) return 0;
    address->tcp.sin_family = AF_INET;
    address->tcp.sin_port = htons((uint16_t)port);
    address->tcp.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return sizeof address->tcp;
}

/* ==== Connecting ==== */

static void wsxd__detach(wsxd *w) {
    wsxd__break_link(w);
    if (w->fd != WSXD__NO_SOCKET) wsxd__close_socket(w->fd);
    w->fd = WSXD__NO_SOCKET;
    w->link = WSXD__ABSENT;
    w->replay.held = NULL;
    w->last_dial = wsxd__now_ms();
    wsxd__cut(&w->inbox, w->inbox_used = w->inbox_scanned = 0);
}

static void wsxd__attach(wsxd *w) {
    if (!w->queue.data && !wsxd__ring_grow(&w->queue, w->queue_capacity)) {
        wsxd__detach(w);
        return;
    }
    w->link = WSXD__UP;
    w->stats.connections++;
    w->replay.begun = w->replaying;
    w->replay.breaking = 0;
    w->replay.latest = w->replay.given = w->replay.next = WSXD__NO_TICK;
    w->welcomed = w->streams = 0;
    wsxd__cut(&w->base, 0);
    wsxd__copy_to_line(w, &w->hello);
    wsxd__put_string_if(&w->line, "token", w->token);
    wsxd__end_line(&w->line);
    wsxd__send_control(w, &w->line);
    wsxd__send_control(w, &w->join);
    wsxd__send_control(w, &w->members);
    if (w->match.open) {
        wsxd__announce_match(w);
        w->trace.failed = 1; /* its start was not recorded */
    }
    wsxd_flush(w);
}

static void wsxd__finish_dial(wsxd *w, int ms) {
    int error = 0;
    wsxd__length size = sizeof error;
    if (!wsxd__wait_for(w->fd, WSXD__WRITABLE, ms)) return;
    if (getsockopt(w->fd, SOL_SOCKET, SO_ERROR, (char *)&error, &size) == 0 && error == 0) wsxd__attach(w);
    else wsxd__detach(w);
}

/* Returns 0 for an address that is not valid. */
static int wsxd__dial_at(wsxd *w, const char *text, int ms) {
    wsxd__address address;
    wsxd__length size;
    if ((size = wsxd__parse_address(text, &address)) == 0) return text[0] == 0;
    if ((w->fd = socket(address.any.sa_family, SOCK_STREAM, 0)) == WSXD__NO_SOCKET) return 1;
    if (address.any.sa_family == AF_INET) wsxd__set_option(w->fd, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!w->wait) wsxd__set_option(w->fd, SOL_SOCKET, SO_SNDBUF, (int)(w->queue_capacity / 2)); /* a wish: the system caps it */
    if (wsxd__configure_socket(w->fd) && (connect(w->fd, &address.any, size) == 0 || wsxd__connect_goes_on())) {
        w->link = WSXD__CONNECTING;
        wsxd__finish_dial(w, ms);
    } else {
        wsxd__detach(w);
    }
    return 1;
}

static int wsxd__dial(wsxd *w, int ms) {
    char address[WSXD__MAX_PATH], fallback[WSXD__MAX_PATH];
    w->last_dial = wsxd__now_ms();
    wsxd__find_daemon(w, address, fallback);
    return wsxd__dial_at(w, address, ms) && (w->fd != WSXD__NO_SOCKET || wsxd__dial_at(w, fallback, ms));
}

static void wsxd__redial(wsxd *w) {
    if (w->link == WSXD__CONNECTING) wsxd__finish_dial(w, 0);
    else if ((uint64_t)(wsxd__now_ms() - w->last_dial) >= 1000) wsxd__dial(w, 0);
}

#define WSXD__QUOTE(x) #x
#define WSXD__TEXT_OF(x) WSXD__QUOTE(x)

/* How the file that holds the implementation was compiled, as far as macros tell. */
static const char *const wsxd__compiler_env[] = {
#if defined(__clang__)
    "cc", "clang " __clang_version__,
#elif defined(__GNUC__)
    "cc", "gcc " __VERSION__,
#elif defined(_MSC_FULL_VER)
    "cc", "msvc " WSXD__TEXT_OF(_MSC_FULL_VER),
#endif
#ifdef NDEBUG
    "cc.asserts", "off",
#else
    "cc.asserts", "on",
#endif
#if defined(__FAST_MATH__) || defined(_M_FP_FAST)
    "cc.fast-math", "on",
#else
    "cc.fast-math", "off",
#endif
/* MSVC has no macro for FMA: it comes with /arch:AVX2 and with ARM64. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || \
    (defined(_MSC_VER) && !defined(__clang__) && (defined(__AVX2__) || defined(_M_ARM64) || defined(_M_ARM64EC)))
    "cc.fma", "on",
#else
    "cc.fma", "off",
#endif
    NULL};

wsxd *wsxd_open(const wsxd_options *options) { return wsxd_open_with(options, NULL); }

wsxd *wsxd_open_with(const wsxd_options *options, const wsxd_snapshots *snapshots) {
    char replay[WSXD__MAX_PATH];
    wsxd *w = (wsxd *)WSXD_REALLOC(NULL, sizeof *w);
    if (!w) return NULL;
#ifdef _WIN32
    {
        WSADATA winsock;
        if (WSAStartup(MAKEWORD(2, 2), &winsock) != 0) {
            WSXD_FREE(w);
            return NULL;
        }
    }
#endif
    memset(w, 0, sizeof *w);
    w->state.client = w;
    w->fd = WSXD__NO_SOCKET;
    w->replaying = wsxd__getenv("WSXD_REPLAY", replay) && strcmp(replay, "1") == 0;
    w->wait = options->wait || w->replaying;
    w->queue_capacity = options->buffer_bytes ? options->buffer_bytes : 8 << 20;
    if (w->queue_capacity < 16 << 10) w->queue_capacity = 16 << 10;
    if (w->queue_capacity > 1 << 30) w->queue_capacity = 1 << 30;
    if (options->address) snprintf(w->address, sizeof w->address, "%s", options->address);
    if (options->token) snprintf(w->token, sizeof w->token, "%s", options->token);
    wsxd__start_line(&w->hello, "hello");
    wsxd__put_uint_if(&w->hello, "protocol", 1);
    wsxd__put_string_if(&w->hello, "game", options->game);
    wsxd__put_string_if(&w->hello, "build", options->build);
    if (snapshots && snapshots->save && snapshots->load) w->snapshots = *snapshots;
    wsxd__put_raw_if(&w->hello, "can", w->snapshots.save ? "[\"break\",\"snapshots\"]" : "[\"break\"]");
    wsxd__put_text(&w->hello, ",\"env\":{");
    wsxd__put_pairs(&w->hello, wsxd__compiler_env);
    wsxd__put_pairs(&w->hello, options->env);
    wsxd__put_char(&w->hello, '}');
    if (!wsxd__dial(w, w->wait ? 5000 : 250)) w->complaint = "the daemon's address is neither unix:PATH nor tcp:127.0.0.1:PORT";
    return w;
}

/* Returns 1 if bytes came, 0 if none are there yet, and -1 once the connection has ended. */
static int wsxd__receive(wsxd *w) {
    wsxd__buffer *inbox = &w->inbox;
    int64_t n;
    if (w->inbox_used > 0) {
        memmove(inbox->data, inbox->data + w->inbox_used, inbox->size -= w->inbox_used);
        w->inbox_scanned -= w->inbox_used;
        w->inbox_used = 0;
    }
    if (w->fd == WSXD__NO_SOCKET || !wsxd__reserve(inbox, 16 << 10)) return -1;
    n = recv(w->fd, inbox->data + inbox->size, WSXD__IO_SIZE(inbox->capacity - inbox->size), 0);
    if (n <= 0) return n < 0 && wsxd__would_block() ? 0 : -1;
    inbox->size += (size_t)n;
    return 1;
}

/* Closing a TCP socket with unread replies would reset it and could lose the last lines. */
static void wsxd__await_end(wsxd *w, int64_t deadline) {
    int ms;
    if (shutdown(w->fd, WSXD__SHUT_WRITE) != 0) return;
    while (wsxd__receive(w) >= 0 && (ms = wsxd__ms_until(deadline)) > 0) {
        w->inbox_used = w->inbox_scanned = w->inbox.size;
        wsxd__wait_for(w->fd, WSXD__READABLE, ms);
    }
}

static void wsxd__free(wsxd *w) {
    wsxd__buffer *buffers[] = {&w->line,  &w->record, &w->input, &w->trace,   &w->rewind, &w->part_names,
                               &w->hello, &w->begin,  &w->join,  &w->members, &w->inbox,  &w->decoded,
                               &w->own,   &w->watch,  &w->base,  &w->differ.table, &w->differ.patch};
    size_t i;
    for (i = 0; i < sizeof buffers / sizeof *buffers; i++) wsxd__release(buffers[i]);
    wsxd__clear_history(&w->history);
    WSXD_FREE(w->queue.data);
    WSXD_FREE(w);
#ifdef _WIN32
    WSACleanup();
#endif
}

int wsxd_close(wsxd *w) {
    int64_t deadline;
    int lost;
    if (!w) return 0;
    deadline = w->wait ? WSXD__FOR_EVER : wsxd__now_ms() + 2000;
    wsxd__serve(w, WSXD__MAX_SEARCH);
    if (wsxd__settle(w, WSXD__URGENT) && w->match.open) wsxd__hand_over(w);
    if (w->match.open && w->match.shed > 0) {
        /* No end will tell of the last ones, and a daemon of any version takes a log line. */
        wsxd__start_line(&w->line, "log");
        wsxd__put_string_if(&w->line, "text", "the wsxd client shed ticks");
        wsxd__put_uint_if(&w->line, "shed", w->match.shed);
        wsxd__end_line(&w->line);
        wsxd__send(w, &w->line, WSXD__URGENT);
    }
    wsxd__drain(w, deadline);
    if (w->link == WSXD__UP && w->queue.size == 0) wsxd__await_end(w, deadline);
    wsxd__detach(w);
    lost = w->stats.connections > 0 && w->stats.shed_ticks + w->stats.lost_bytes > 0;
    wsxd__free(w);
    return lost ? -1 : 0;
}

int wsxd_connected(const wsxd *w) { return w && w->link >= WSXD__UP; }
int wsxd_replaying(const wsxd *w) { return w && w->replaying; }

wsxd_stats wsxd_get_stats(const wsxd *w) {
    wsxd_stats stats;
    memset(&stats, 0, sizeof stats);
    if (w) {
        stats = w->stats;
        stats.queued_bytes = w->queue.size;
    }
    return stats;
}

/* ==== Reading the daemon's lines. Each ends with a NUL, at which every scan stops. ==== */

static const char *wsxd__skip_space(const char *at) { return at + strspn(at, " \t\r"); }

static const char *wsxd__skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        if (*at == '\\' && at[1]) at++;
    return *at ? at + 1 : at;
}

/* Returns the comma or closing bracket after the value. */
static const char *wsxd__skip_value(const char *at) {
    size_t depth = 0;
    while (*at && (depth > 0 || !strchr(",]}", *at))) {
        if (*at == '{' || *at == '[') depth++;
        if (*at == '}' || *at == ']') depth--;
        at = *at == '"' ? wsxd__skip_string(at) : at + 1;
    }
    return at;
}

/* Returns the value of a top-level member, or "". */
static const char *wsxd__member(const char *line, const char *key) {
    size_t length = strlen(key);
    const char *at = wsxd__skip_space(line);
    while (*at == '{' || *at == ',') {
        const char *name = wsxd__skip_space(at + 1);
        if (*name != '"') break;
        at = wsxd__skip_space(wsxd__skip_string(name));
        if (*at != ':') break;
        at = wsxd__skip_space(at + 1);
        if (strncmp(name + 1, key, length) == 0 && name[length + 1] == '"') return at;
        at = wsxd__skip_value(at);
    }
    return "";
}

/* Returns the value of count hex digits, or -1. */
static long wsxd__parse_hex(const char *at, int count) {
    long value = 0;
    for (; count > 0; count--, at++) {
        int letter = *at | 32;
        if (*at >= '0' && *at <= '9') value = value * 16 + (*at - '0');
        else if (letter >= 'a' && letter <= 'f') value = value * 16 + (letter - 'a' + 10);
        else return -1;
    }
    return value;
}

/* Decodes the escape after a backslash, and returns its last character. */
static const char *wsxd__decode_escape(const char *at, char **out) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    const char *letter = strchr(letters, *at);
    long code = *at == 'u' ? wsxd__parse_hex(at + 1, 4) : -1, low;
    int more;
    if (code < 0) {
        *(*out)++ = letter ? controls[letter - letters] : *at;
        return at;
    }
    at += 4;
    if (code >> 10 == 0x36 && at[1] == '\\' && at[2] == 'u' && (low = wsxd__parse_hex(at + 3, 4)) >= 0xdc00 && low <= 0xdfff) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        at += 6;
    }
    more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *(*out)++ = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
    while (more-- > 0) *(*out)++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return at;
}

/* The decode functions write at *out, and never more than the text that they read. */
static const char *wsxd__decode_string(const char *at, char **out) {
    const char *text = *out;
    if (*at != '"') return "";
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1]) at = wsxd__decode_escape(at + 1, out);
        else *(*out)++ = *at;
    }
    *(*out)++ = 0;
    return text;
}

/* The strings of an array, or the keys and values of an object. */
static void wsxd__decode_list(const char *at, const char **list, size_t capacity, char **out) {
    size_t count = 0;
    if (*at != '[' && *at != '{') return;
    for (at++; *(at += strspn(at, " \t\r,:")) == '"' && count + 1 < capacity; at = wsxd__skip_string(at))
        list[count++] = wsxd__decode_string(at, out);
}

static const char *wsxd__decode_json(const char *at, char **out) {
    const char *text = *out;
    size_t size = (size_t)(wsxd__skip_value(at) - at);
    if (size == 0 || strncmp(at, "null", 4) == 0) return "";
    memcpy(*out, at, size);
    *out += size;
    *(*out)++ = 0;
    return text;
}

static void wsxd__decode_data(const char *at, wsxd_event *event, char **out) {
    const char *data = *out;
    long byte;
    if (*at++ != '"') return;
    for (; (byte = wsxd__parse_hex(at, 2)) >= 0; at += 2) *(*out)++ = (char)byte;
    if (*at != '"') return;
    event->data = (const unsigned char *)data;
    event->size = (size_t)(*out - data);
}

static uint64_t wsxd__decode_uint(const char *at) {
    at += *at == '"';
    return wsxd__take_uint(&at);
}

/* Not strtod, which follows the locale. */
static double wsxd__decode_ms(const char *at) {
    uint64_t digits = wsxd__take_uint(&at), divisor = 1;
    for (at += *at == '.'; *at >= '0' && *at <= '9' && digits < UINT64_C(900000000000000) && divisor < UINT64_C(1) << 56; divisor *= 10)
        digits = digits * 10 + (uint64_t)(*at++ - '0');
    return (double)digits / (double)divisor;
}

static void wsxd__blank_event(wsxd_event *e, wsxd_event_kind kind) {
    memset(e, 0, sizeof *e);
    e->kind = kind;
    e->message = e->contributor = e->path = e->suspect = e->match = e->setup = e->input = e->line = "";
}

/* Skips what it does not know, so that a newer daemon may say more. */
static int wsxd__parse_event(wsxd__buffer *decoded, const char *line, wsxd_event *e) {
    static const struct { const char *type; wsxd_event_kind kind; } kinds[] = {
        {"welcome", WSXD_EVENT_CONNECTED}, {"error", WSXD_EVENT_ERROR}, {"desync", WSXD_EVENT_DESYNC},
        {"bundle", WSXD_EVENT_BUNDLE}, {"want-detail", WSXD_EVENT_WANT_DETAIL}, {"packet", WSXD_EVENT_PACKET},
        {"replay", WSXD_EVENT_REPLAY}, {"input", WSXD_EVENT_INPUT}, {"replay-end", WSXD_EVENT_REPLAY_END}};
    const size_t kind_count = sizeof kinds / sizeof *kinds;
    const char *type;
    size_t i = 0;
    char *out;
    wsxd__cut(decoded, 0);
    if (!wsxd__reserve(decoded, strlen(line) / 2 * 3 + 16)) return 0; /* an input is decoded twice */
    out = decoded->data;
    type = wsxd__decode_string(wsxd__member(line, "type"), &out);
    while (i < kind_count && strcmp(type, kinds[i].type) != 0) i++;
    if (i == kind_count) return 0;
    wsxd__blank_event(e, kinds[i].kind);
    e->line = line;
    e->tick = (uint32_t)wsxd__decode_uint(wsxd__member(line, e->kind == WSXD_EVENT_REPLAY ? "firstTick" : "tick"));
    switch (e->kind) {
    case WSXD_EVENT_CONNECTED: wsxd__decode_list(wsxd__member(line, "keys"), e->keys, sizeof e->keys / sizeof *e->keys, &out); break;
    case WSXD_EVENT_ERROR: e->message = wsxd__decode_string(wsxd__member(line, "message"), &out); break;
    case WSXD_EVENT_DESYNC:
        e->exact = *wsxd__member(line, "exact") == 't';
        e->message = wsxd__decode_string(wsxd__member(line, "message"), &out);
        e->contributor = wsxd__decode_string(wsxd__member(line, "contrib"), &out);
        wsxd__decode_list(wsxd__member(line, "peers"), e->peers, sizeof e->peers / sizeof *e->peers, &out);
        wsxd__decode_list(wsxd__member(line, "differing"), e->differing, sizeof e->differing / sizeof *e->differing, &out);
        break;
    case WSXD_EVENT_BUNDLE:
        e->path = wsxd__decode_string(wsxd__member(line, "path"), &out);
        e->suspect = wsxd__decode_string(wsxd__member(line, "suspect"), &out);
        break;
    case WSXD_EVENT_PACKET:
        e->peer = wsxd__decode_uint(wsxd__member(line, "peer"));
        e->reliable = *wsxd__member(line, "reliable") == 't';
        wsxd__decode_data(wsxd__member(line, "data"), e, &out);
        return e->data != NULL;
    case WSXD_EVENT_REPLAY:
        e->match = wsxd__decode_string(wsxd__member(line, "match"), &out);
        e->setup = wsxd__decode_json(wsxd__member(line, "setup"), &out);
        e->last_tick = (uint32_t)wsxd__decode_uint(wsxd__member(line, "lastTick"));
        e->tick_ms = wsxd__decode_ms(wsxd__member(line, "tickMs"));
        break;
    case WSXD_EVENT_INPUT:
        e->input = wsxd__decode_json(wsxd__member(line, "input"), &out);
        wsxd__decode_data(e->input, e, &out);
        break;
    default: break;
    }
    return 1;
}

/* ==== Replays and their snapshots ==== */

enum { WSXD__MAX_SNAPSHOT = (WSXD__MAX_LINE - 64) / 4 * 3 }; /* what fits a line as base64 */

/* This and wsxd__load return why they failed, or NULL. */
static const char *wsxd__save(wsxd *w) {
    size_t size = 0;
    const void *data;
    if (w->replay.latest == WSXD__NO_TICK) return "the game has run no tick to save";
    if ((data = w->snapshots.save(w->snapshots.game, &size)) == NULL) return "the game could not save";
    if (size > WSXD__MAX_SNAPSHOT) return "the game's snapshot does not fit a line of 24 MiB as base64: compress it";
    wsxd__start_tick_line(&w->line, "snapshot", (uint32_t)w->replay.latest);
    wsxd__put_base64(&w->line, "data", data, size);
    wsxd__end_line(&w->line);
    if (w->line.failed) return "the game has no memory for its snapshot";
    wsxd__send_waiting(w, &w->line);
    return NULL;
}

/* The stream needs no care, since its base is the last state sent, nor do the kept states, which each tick cuts back to before itself. */
static const char *wsxd__load(wsxd *w, const char *line) {
    wsxd__match *m = &w->match;
    int64_t tick = (uint32_t)wsxd__decode_uint(wsxd__member(line, "tick"));
    wsxd__serve(w, WSXD__MAX_SEARCH); /* while the states that were asked for are still there */
    if (!wsxd__read_base64(&w->decoded, wsxd__member(line, "data")))
        return w->decoded.failed ? "the game has no memory for the snapshot" : "the snapshot to load is not base64";
    if (!w->snapshots.load(w->snapshots.game, (uint32_t)tick, w->decoded.data, w->decoded.size)) return "the game could not load";
    m->described = w->replay.latest = w->replay.given = tick;
    w->replay.next = tick + 1;
    m->queued = wsxd__earlier(m->queued, tick);
    m->confirmed = wsxd__earlier(m->confirmed, tick);
    m->confirm_out = wsxd__earlier(m->confirm_out, tick);
    m->settled = wsxd__earlier(m->settled, tick);
    if (w->history.keep_from != WSXD__NO_KEEP) w->history.keep_from = wsxd__earlier(w->history.keep_from, tick + 1);
    wsxd__next_tick(w); /* what setting up and loading traced is part of no tick */
    return NULL;
}

static int wsxd__has_type(const char *line, const char *quoted) { return strncmp(wsxd__member(line, "type"), quoted, strlen(quoted)) == 0; }

/* Returns whether later events may follow. A game that waits has no tick left to run. */
static int wsxd__run_held(wsxd *w, int waiting) {
    const char *line = w->replay.held, *failure;
    if (!line || (wsxd__owes_ticks(&w->replay) && !waiting)) return !line;
    w->replay.held = NULL;
    if (!w->snapshots.save) failure = "the game offers no snapshots: pass save and load to wsxd_open_with";
    else if (!w->match.open) failure = "the game has no match to save or load";
    else failure = wsxd__has_type(line, "\"save\"") ? wsxd__save(w) : wsxd__load(w, line);
    if (!failure) return 1;
    wsxd__start_tick_line(&w->line, "snapshot", w->replay.latest < 0 ? 0 : (uint32_t)w->replay.latest);
    wsxd__put_string_if(&w->line, "error", failure);
    wsxd__end_line(&w->line);
    if (!w->line.failed) wsxd__send_waiting(w, &w->line);
    return 1;
}

/* Handles the lines of a replay that are for the client alone, and returns whether this was one. */
static int wsxd__steer_replay(wsxd *w, const char *line) {
    wsxd__replay *r = &w->replay;
    const char *entry;
    if (!r->begun) return 0;
    if (wsxd__has_type(line, "\"save\"") || wsxd__has_type(line, "\"load\"")) r->held = line;
    if (!wsxd__has_type(line, "\"break\"")) return r->held != NULL;
    entry = wsxd__member(line, "entry");
    r->break_tick = (uint32_t)wsxd__decode_uint(wsxd__member(line, "tick"));
    r->break_entry = *entry >= '0' && *entry <= '9' ? (int64_t)(wsxd__decode_uint(entry) & INT64_MAX) : -1;
    return r->breaking = 1;
}

static void wsxd__follow_replay(wsxd *w, const wsxd_event *event) {
    wsxd__replay *r = &w->replay;
    if (event->kind == WSXD_EVENT_REPLAY) {
        r->begun = 1;
        r->latest = r->given = WSXD__NO_TICK;
        r->next = event->tick;
    } else if (event->kind == WSXD_EVENT_INPUT && r->begun) {
        if (!wsxd__owes_ticks(r)) r->next = event->tick;
        r->given = event->tick;
        wsxd__break_at_start(w);
    }
}

/* ==== Polling ==== */

static void wsxd__take_welcome(wsxd *w, const char *line) {
    const char *features = wsxd__member(line, "features"), *stream = strstr(features, "\"stream\"");
    w->welcomed = 1;
    w->streams = *features == '[' && stream && stream < wsxd__skip_value(features);
}

/* Handles the lines that are for the client alone, and returns whether this was one. */
static int wsxd__steer_stream(wsxd *w, const char *line) {
    const char *type = wsxd__member(line, "type");
    if (wsxd__take_prefix(&type, "\"want-whole\"")) {
        wsxd__cut(&w->base, 0);
        return 1;
    }
    if (!wsxd__take_prefix(&type, "\"keep\"")) return 0;
    w->history.keep_from = (uint32_t)wsxd__decode_uint(wsxd__member(line, "tick"));
    w->history.full = 0;
    return 1;
}

static const char *wsxd__take_line(wsxd *w) {
    char *line, *end = NULL;
    if (w->inbox_scanned < w->inbox.size) end = (char *)memchr(w->inbox.data + w->inbox_scanned, '\n', w->inbox.size - w->inbox_scanned);
    w->inbox_scanned = end ? (size_t)(end + 1 - w->inbox.data) : w->inbox.size;
    if (!end) return NULL;
    *end = 0;
    line = w->inbox.data + w->inbox_used;
    w->inbox_used = w->inbox_scanned;
    return line;
}

static int wsxd__poll(wsxd *w, wsxd_event *event, int waiting) {
    if (!w) return 0;
    if (w->complaint) {
        wsxd__blank_event(event, WSXD_EVENT_ERROR);
        event->message = w->complaint;
        w->complaint = NULL;
        return 1;
    }
    if (!wsxd_connected(w)) wsxd__redial(w);
    wsxd__serve(w, WSXD__SEARCH_BYTES);
    if (!wsxd_connected(w)) return 0;
    wsxd_flush(w);
    while (wsxd__run_held(w, waiting)) {
        const char *line = wsxd__take_line(w);
        int received = line ? 1 : wsxd__receive(w);
        if (received == 0) return 0;
        if (received < 0) {
            wsxd__detach(w);
            wsxd__blank_event(event, WSXD_EVENT_DISCONNECTED);
            return 1;
        }
        if (!line || wsxd__steer_stream(w, line) || wsxd__steer_replay(w, line) || !wsxd__parse_event(&w->decoded, line, event)) continue;
        wsxd__follow_replay(w, event);
        if (event->kind == WSXD_EVENT_CONNECTED) wsxd__take_welcome(w, line);
        if (event->kind != WSXD_EVENT_WANT_DETAIL || !w->history.used) return 1;
        wsxd__want(w, event->tick);
        wsxd_flush(w);
    }
    return 0;
}

int wsxd_poll(wsxd *w, wsxd_event *event) { return wsxd__poll(w, event, 0); }

int wsxd_next(wsxd *w, wsxd_event *event, int timeout_ms) {
    int64_t deadline = timeout_ms < 0 ? WSXD__FOR_EVER : wsxd__now_ms() + timeout_ms;
    while (!wsxd__poll(w, event, timeout_ms != 0)) {
        int ms = wsxd__ms_until(deadline), connected = wsxd_connected(w);
        if (ms == 0 || (timeout_ms < 0 && !connected)) return 0;
        if (connected) wsxd__wait_for(w->fd, WSXD__READABLE | (w->queue.size + w->history.wanted_count > 0 ? WSXD__WRITABLE : 0), ms);
        else wsxd__wait_for(WSXD__NO_SOCKET, 0, ms < 100 ? ms : 100);
    }
    return 1;
}

#endif /* WSXD_IMPLEMENTATION */
