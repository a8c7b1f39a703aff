/* A game whose build can have a bug (BUG), another hash (HASH_VERSION) and a name (BUILD). */
#include <stdio.h>

#define WSXD_IMPLEMENTATION
#include "wsxd.h"
#include "dice_build.h"

static wsxd *client;
static uint32_t rng = 7, score;

static uint32_t draw_at(const char *file, int line) {
    rng = rng * 1664525 + 1013904223;
    wsxd_trace_at(client, file, line, rng, 0);
    return rng >> 16;
}
#define draw() draw_at(__FILE__, __LINE__)

#if BUG
#line 100 /* as after an edit further up */
#endif
static void roll_dice(void) { score += draw() % 6; }
static void spawn_sparks(void) { (void)draw(); }

static void run_tick(uint32_t tick) {
    roll_dice();
    roll_dice();
    if (BUG && tick == 211) spawn_sparks();
    roll_dice();

    wsxd_state *s = wsxd_state_begin(client, tick);
    if (!s) return;
    wsxd_uint(s, "rng", rng);
    wsxd_uint(s, "score", score);
    if (HASH_VERSION > 1) wsxd_uint(s, "round", tick / 10);
    wsxd_watch(s);
    wsxd_uint(s, "fuse", BUG && tick >= 60);
    wsxd_pop(s);
    wsxd_state_send(s);
}

int main(void) {
    wsxd_event e;
    wsxd_match match = {.id = "dice", .hash_version = HASH_VERSION};
    client = wsxd_open(&(wsxd_options){.game = "dice", .build = BUILD, .wait = 1});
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
