/* A game with two common mistakes, which docs/desk.md tracks down. Each build of it is
 * deterministic, but Debug differs from Release, and gcc from clang. */
#include <assert.h>

#define WSXD_IMPLEMENTATION
#include "wsxd.h"

static wsxd *client;
static uint32_t rng = 7, score;
static struct { uint32_t x, y; } pawn;

static uint32_t roll_at(const char *file, int line, uint32_t sides) {
    rng = rng * 1664525 + 1013904223;
    wsxd_trace_at(client, file, line, rng, 0);
    return 1 + (rng >> 16) % sides;
}
#define roll(sides) roll_at(__FILE__, __LINE__, sides)

static void place_pawn(uint32_t x, uint32_t y) {
    pawn.x = x;
    pawn.y = y;
}

static void scatter(void) {
    place_pawn(roll(100), roll(100)); /* C does not say which is rolled first */
}

static void pay_bonus(void) {
    assert(roll(6) <= 6); /* NDEBUG takes the roll away too */
    score += 50;
}

static void run_tick(uint32_t tick) {
    score += roll(6);
    score += roll(6);
    if (tick == 100) scatter();
    if (tick == 211) pay_bonus();
    score += roll(6);

    wsxd_state *s = wsxd_state_begin(client, tick);
    if (!s) return;
    wsxd_uint(s, "rng", rng);
    wsxd_uint(s, "score", score);
    wsxd_object(s, "pawn");
    wsxd_uint(s, "x", pawn.x);
    wsxd_uint(s, "y", pawn.y);
    wsxd_pop(s);
    wsxd_state_send(s);
}

int main(void) {
    wsxd_event e;
    wsxd_match match = {.id = "dice", .hash_version = 1};
    client = wsxd_open(&(wsxd_options){.game = "dice", .build = "1.0", .wait = 1});
    if (wsxd_replaying(client)) {
        while (wsxd_next(client, &e, -1) && e.kind != WSXD_EVENT_REPLAY_END) {
            if (e.kind == WSXD_EVENT_REPLAY) wsxd_begin(client, &match);
            if (e.kind == WSXD_EVENT_INPUT) run_tick(e.tick);
        }
    } else {
        wsxd_begin(client, &match);
        for (uint32_t tick = 1; tick <= 400; tick++) run_tick(tick);
    }
    wsxd_end(client);
    wsxd_close(client);
}
