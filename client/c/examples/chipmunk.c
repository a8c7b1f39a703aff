/* A Chipmunk2D game wired to wsxd: balls bounce in a box, and from tick 100 a drone chases one.
 *
 * Built once with and once without fused multiply-add, it desyncs by itself, in steer().
 * docs/client-c.md has the commands. Usage: chipmunk [TICKS]
 */
#include <chipmunk/chipmunk.h>
#include <stdio.h>
#include <stdlib.h>

#define WSXD_IMPLEMENTATION
#include "wsxd.h"

/* No macro reveals -ffp-contract, so the build passes its flags in. */
#ifndef BUILD_FLAGS
#define BUILD_FLAGS "unknown"
#endif

enum { DRONE, QUARRY, BODIES = 6, WALLS = 4, CHASE_FROM = 100 };
static const char *const names[BODIES] = {"drone", "red", "green", "blue", "black", "white"};
static const cpFloat step_seconds = 0.02;

typedef struct {
    cpSpace *space;
    cpBody *bodies[BODIES];
    cpShape *shapes[BODIES + WALLS];
    int hits;
} world;

static void count_hit(cpArbiter *arbiter, cpSpace *space, void *hits) {
    (void)space;
    if (cpArbiterIsFirstContact(arbiter)) ++*(int *)hits;
}

static void create(world *w) {
    static const cpVect corners[WALLS] = {{0, 0}, {400, 0}, {400, 300}, {0, 300}};
    cpCollisionHandler *collisions;
    w->space = cpSpaceNew();
    w->hits = 0;
    cpSpaceSetGravity(w->space, cpv(0, -100));
    collisions = cpSpaceAddDefaultCollisionHandler(w->space);
    collisions->postSolveFunc = count_hit;
    collisions->userData = &w->hits;
    for (int i = 0; i < BODIES; i++) {
        w->bodies[i] = cpSpaceAddBody(w->space, cpBodyNew(1, cpMomentForCircle(1, 0, 15, cpvzero)));
        cpBodySetPosition(w->bodies[i], cpv(50 + 60 * i, 100 + 25 * i));
        cpBodySetVelocity(w->bodies[i], cpv(70 - 31 * i, 17 * i));
        w->shapes[i] = cpCircleShapeNew(w->bodies[i], 15, cpvzero);
    }
    for (int i = 0; i < WALLS; i++)
        w->shapes[BODIES + i] = cpSegmentShapeNew(cpSpaceGetStaticBody(w->space), corners[i], corners[(i + 1) % WALLS], 10);
    for (int i = 0; i < BODIES + WALLS; i++) {
        cpShapeSetElasticity(w->shapes[i], 0.9);
        cpShapeSetFriction(w->shapes[i], 0.3);
        cpSpaceAddShape(w->space, w->shapes[i]);
    }
}

static void destroy(world *w) {
    cpSpaceFree(w->space);
    for (int i = 0; i < BODIES + WALLS; i++) cpShapeFree(w->shapes[i]);
    for (int i = 0; i < BODIES; i++) cpBodyFree(w->bodies[i]);
}

/* Each sum of products here may be rounded once or twice, as the compiler likes. */
static void steer(cpBody *drone, const cpBody *quarry) {
    cpVect gap = cpvsub(cpBodyGetPosition(quarry), cpBodyGetPosition(drone)), v = cpBodyGetVelocity(drone);
    cpBodySetVelocity(drone, cpv(v.x * 0.98 + gap.x * 0.07, v.y * 0.98 + gap.y * 0.07));
}

static void describe(wsxd_state *s, const world *w) {
    wsxd_object(s, "bodies");
    for (int i = 0; i < BODIES; i++) {
        const cpBody *body = w->bodies[i];
        wsxd_object(s, names[i]);
        wsxd_double(s, "x", cpBodyGetPosition(body).x);
        wsxd_double(s, "y", cpBodyGetPosition(body).y);
        wsxd_double(s, "vx", cpBodyGetVelocity(body).x);
        wsxd_double(s, "vy", cpBodyGetVelocity(body).y);
        wsxd_double(s, "angle", cpBodyGetAngle(body));
        wsxd_double(s, "spin", cpBodyGetAngularVelocity(body));
        wsxd_pop(s);
    }
    wsxd_pop(s);
    wsxd_int(s, "hits", w->hits);
    wsxd_state_send(s);
}

int main(int argc, char **argv) {
    const char *const env[] = {"flags", BUILD_FLAGS, "chipmunk", cpVersionString, NULL};
    uint32_t ticks = argc > 1 ? (uint32_t)strtoul(argv[1], NULL, 10) : 500;
    /* This run is headless and flat out, so it waits for the daemon. A game with players must not. */
    wsxd *client = wsxd_open(&(wsxd_options){.game = "chipmunk", .env = env, .wait = 1});
    world w;
    wsxd_event event;

    create(&w);
    wsxd_begin(client, &(wsxd_match){.id = "chase", .components = {"bodies", "hits"}});
    for (uint32_t tick = 1; tick <= ticks; tick++) {
        cpSpaceStep(w.space, step_seconds);
        if (tick >= CHASE_FROM) steer(w.bodies[DRONE], w.bodies[QUARRY]);
        describe(wsxd_state_begin(client, tick), &w);
        while (wsxd_poll(client, &event))
            if (event.kind == WSXD_EVENT_ERROR) fprintf(stderr, "wsxd: %s\n", event.message);
    }
    wsxd_end(client);
    printf("%u ticks, %d hits\n", (unsigned)ticks, w.hits);
    destroy(&w);
    return wsxd_close(client) == 0 ? 0 : 1;
}
