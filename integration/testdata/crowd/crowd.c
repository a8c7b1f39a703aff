/* Plays the frames in a file to and fro; see BenchmarkGameCPU. Usage: crowd FILE ENTITIES TICKS DETAIL-MODE */
#define WSXD_IMPLEMENTATION
#include "wsxd.h"

typedef struct { int32_t ints[9]; float floats[8]; } entity;
enum { FRAMES = 32 };

static void describe(wsxd_state *s, const entity *e, size_t count) {
    wsxd_array(s, "entities");
    for (; count > 0; count--, e++) {
        wsxd_object(s, NULL);
        wsxd_int(s, "id", e->ints[0]); wsxd_int(s, "team", e->ints[1]); wsxd_int(s, "health", e->ints[2]);
        wsxd_int(s, "mana", e->ints[3]); wsxd_int(s, "target", e->ints[4]); wsxd_int(s, "order", e->ints[5]);
        wsxd_int(s, "cooldown", e->ints[6]); wsxd_int(s, "ammo", e->ints[7]); wsxd_int(s, "flags", e->ints[8]);
        wsxd_float(s, "x", e->floats[0]); wsxd_float(s, "y", e->floats[1]); wsxd_float(s, "z", e->floats[2]);
        wsxd_float(s, "vx", e->floats[3]); wsxd_float(s, "vy", e->floats[4]); wsxd_float(s, "vz", e->floats[5]);
        wsxd_float(s, "angle", e->floats[6]); wsxd_float(s, "speed", e->floats[7]);
        wsxd_pop(s);
    }
    wsxd_state_send(s);
}

int main(int argc, char **argv) {
    size_t count = (size_t)atoi(argv[2]);
    entity *frames = calloc(FRAMES * count, sizeof *frames);
    FILE *file = fopen(argv[1], "rb");
    wsxd *w = wsxd_open(&(wsxd_options){.game = "crowd"});
    wsxd_event event;
    if (argc != 5 || !file || fread(frames, sizeof *frames, FRAMES * count, file) != FRAMES * count || !wsxd_next(w, &event, -1)) return 2;
    wsxd_begin(w, &(wsxd_match){.id = "m", .components = {"entities"}, .details = (wsxd_detail_mode)atoi(argv[4])});
    for (int tick = 0, ticks = atoi(argv[3]); tick < ticks; tick++) {
        describe(wsxd_state_begin(w, (uint32_t)tick), frames + (size_t)abs(tick % (2 * FRAMES - 2) - FRAMES + 1) * count, count);
        wsxd_poll(w, &event);
        while (wsxd_get_stats(w).queued_bytes > 0) wsxd_next(w, &event, 1);
    }
    return wsxd_get_stats(w).shed_details > 0 || wsxd_close(w) != 0;
}
