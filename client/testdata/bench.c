/* Times the C client. Usage: bench SOCKET-PATH ROUNDS. Prints "name value" lines: medians over the rounds. */
#include <stdlib.h>

static long allocations;
#define WSXD_REALLOC(block, size) (allocations++, realloc(block, size))
#define WSXD_FREE(block) free(block)
#define WSXD_IMPLEMENTATION
#include "wsxd.h"

enum { ENTITIES = 1000, BATCH = 100, MAX_ROUNDS = 100000 };
static struct { float x, y, vx, vy; double angle; int32_t health, target; uint32_t flags; } entities[ENTITIES];
static uint64_t components[6] = {1, 2, 3, 4, 5, 6};
static wsxd *client, *absent;
static uint32_t tick = 100000;
static int daemon_fd, rounds;
static char line[256];
static size_t line_size;

static double now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

static void drain(void) {
    static char sink[1 << 20];
    do wsxd_flush(client);
    while (recv(daemon_fd, sink, sizeof sink, MSG_DONTWAIT) > 0);
}

static void queue_tick(void) {
    wsxd_hashes hashes = {.components = components, .component_count = 6};
    wsxd_tick(client, tick++, &hashes);
}

static void queue_and_flush(void) {
    queue_tick();
    wsxd_flush(client);
}

static void bare_write(void) {
    if (send(client->fd, line, line_size, MSG_NOSIGNAL) < 0) abort();
}

static void describe_to(wsxd *w) {
    wsxd_state *s = wsxd_state_begin(w, tick++);
    if (!s) return;
    wsxd_array(s, "entities");
    for (int i = 0; i < ENTITIES; i++) {
        wsxd_object(s, NULL);
        wsxd_float(s, "x", entities[i].x);
        wsxd_float(s, "y", entities[i].y);
        wsxd_float(s, "vx", entities[i].vx);
        wsxd_float(s, "vy", entities[i].vy);
        wsxd_double(s, "angle", entities[i].angle);
        wsxd_int(s, "health", entities[i].health);
        wsxd_int(s, "target", entities[i].target);
        wsxd_uint(s, "flags", entities[i].flags);
        wsxd_pop(s);
    }
    wsxd_state_send(s);
}

static void describe(void) { describe_to(client); }

static void move_and_describe(void) {
    entities[tick % ENTITIES].x++;
    describe();
}

static void pass_scope(void) {
    wsxd_scope_push(client, "combat");
    wsxd_entity(client, 7);
    wsxd_scope_pop(client);
}

static void describe_little(wsxd_state *s, void *game) { wsxd_int(s, "x", game == NULL); }

static void trace_tick(void) {
    wsxd_scope_push(client, "combat");
    for (int id = 0; id < 100; id++) {
        wsxd_entity(client, id);
        wsxd_scope_push(client, "spawn");
        wsxd_trace_at(client, "draw", 0, id, 0);
        wsxd_scope_pop(client);
    }
    wsxd_checkpoint_state(client, "combat", describe_little, NULL);
    wsxd_scope_pop(client);
    queue_tick();
}

static void frame_without_daemon(void) {
    wsxd_event event;
    describe_to(absent);
    wsxd_poll(absent, &event);
}

static int ascending(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }

static double time_batch(void (*step)(void), int batch) {
    double start;
    drain();
    start = now_ns();
    for (int i = 0; i < batch; i++) step();
    return (now_ns() - start) / batch;
}

/* With a baseline, it reports the ratio to that, less the queueing. Returns the allocations after warming up. */
static long measure(const char *name, void (*step)(void), int batch, void (*baseline)(void)) {
    static double samples[MAX_ROUNDS];
    long before;
    for (int i = 0; i < 260; i++) time_batch(step, 1);
    before = allocations;
    for (int i = 0; i < rounds; i++) {
        samples[i] = time_batch(step, batch);
        if (baseline) samples[i] = (samples[i] - time_batch(queue_tick, batch)) / time_batch(baseline, batch);
    }
    qsort(samples, (size_t)rounds, sizeof *samples, ascending);
    printf("%s %.2f\n", name, samples[rounds / 2]);
    return allocations - before;
}

static long measure_state(const char *name, wsxd_detail_mode details) {
    wsxd_begin(client, &(wsxd_match){.id = name, .components = {"entities"}, .details = details});
    return measure(name, describe, 1, NULL);
}

int main(int argc, char **argv) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *welcome = "{\"type\":\"welcome\",\"features\":[\"stream\"]}\n";
    char name[200];
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    long total = 0;
    if (argc != 3 || (rounds = atoi(argv[2])) < 1 || rounds > MAX_ROUNDS) return 2;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    snprintf(name, sizeof name, "unix:%s", argv[1]);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 1) != 0) return 2;
    client = wsxd_open(&(wsxd_options){.game = "bench", .address = name});
    absent = wsxd_open(&(wsxd_options){.game = "bench"});
    daemon_fd = accept(listener, NULL, NULL);
    for (int i = 0; i < ENTITIES; i++) {
        entities[i].x = entities[i].vy = (float)rand() / 7e6f;
        entities[i].y = entities[i].vx = (float)rand() / 9e6f;
        entities[i].angle = rand() / 1e9;
        entities[i].flags = (uint32_t)(entities[i].health = entities[i].target = rand() % 1000);
    }
    wsxd_begin(client, &(wsxd_match){.id = "hashes"});
    wsxd_begin(absent, &(wsxd_match){.id = "absent"});
    drain();
    queue_and_flush();
    line_size = (size_t)recv(daemon_fd, line, sizeof line, 0);

    total += measure("queue-ns", queue_tick, BATCH, NULL);
    total += measure("flush/write", queue_and_flush, BATCH, bare_write);
    total += measure("absent-ns", frame_without_daemon, BATCH, NULL);
    total += measure("scope-ns", pass_scope, 100 * BATCH, NULL);
    total += measure("traced-ns", trace_tick, 1, NULL);
    total += measure_state("hash-ns", WSXD_NO_DETAILS);
    total += measure_state("pull-ns", WSXD_PULL_DETAILS);
    total += measure_state("json-ns", WSXD_PUSH_DETAILS);
    if (send(daemon_fd, welcome, strlen(welcome), 0) < 0) return 2;
    total += measure("push-ns", move_and_describe, 1, NULL);
    printf("allocations %ld\nshed %lu\n", total, (unsigned long)(wsxd_get_stats(client).shed_ticks + wsxd_get_stats(client).shed_details));
    close(daemon_fd);
    wsxd_close(absent);
    wsxd_close(client);
    return 0;
}
