/* Runs the C client from a script; client/conformance/README.md defines the commands. */
#include <locale.h>
#include <stdlib.h>

/* Two extra commands: "exit CODE", and "starve N", which makes every Nth allocation fail. */
static long starve, allocations;
#define WSXD_REALLOC(block, size) (starve && ++allocations % starve == 0 ? NULL : realloc(block, size))
#define WSXD_FREE(block) free(block)
#define WSXD_IMPLEMENTATION
#include "wsxd.h"

enum { MAX_WORDS = 8, MAX_LIST = 400 };
static char *words[MAX_WORDS];
static size_t sizes[MAX_WORDS];
static wsxd *client;
static wsxd_state *state;

static int is(const char *command) { return strcmp(words[0], command) == 0; }
static int64_t number(int i) { return strtoll(words[i], NULL, 10); }
static uint64_t hex(int i) { return strtoull(words[i], NULL, 16); }
static const char *truth(int value) { return value ? "true" : "false"; }

static size_t unescape(char *word) {
    char *in = word, *out = word, digits[3] = {0};
    while (*in && strcmp(in, "%") != 0) {
        if (*in == '%') {
            memcpy(digits, in + 1, 2);
            *out++ = (char)strtol(digits, NULL, 16);
            in += 3;
        } else {
            *out++ = *in++;
        }
    }
    *out = 0;
    return (size_t)(out - word);
}

static size_t split(char *list, char **items) {
    size_t count = 0;
    for (list = strtok(list, ","); list; list = strtok(NULL, ",")) items[count++] = list;
    return count;
}

static size_t hashes(int word, uint64_t *out) {
    char *items[MAX_LIST];
    size_t i, count = split(words[word], items);
    for (i = 0; i < count; i++) out[i] = strtoull(items[i], NULL, 16);
    return count;
}

static void print_bytes(const unsigned char *bytes, size_t size) {
    fputs(size ? " " : " %", stdout);
    for (; size > 0; size--, bytes++)
        printf(*bytes <= ' ' || *bytes > '~' || *bytes == '%' || *bytes == ';' ? "%%%02x" : "%c", *bytes);
}

static void print(const char *text) { print_bytes((const unsigned char *)text, strlen(text)); }

static void print_list(const char *const *list) {
    while (*list) print(*list++);
}

static void print_event(const wsxd_event *e) {
    unsigned tick = e->tick;
    switch (e->kind) {
    case WSXD_EVENT_CONNECTED: printf("connected"); print_list(e->keys); break;
    case WSXD_EVENT_DISCONNECTED: printf("disconnected"); break;
    case WSXD_EVENT_ERROR: printf("error"); print(e->message); break;
    case WSXD_EVENT_DESYNC:
        printf("desync %u %s", tick, truth(e->exact));
        print(e->contributor); print(e->message); print_list(e->peers); print("/"); print_list(e->differing);
        break;
    case WSXD_EVENT_BUNDLE: printf("bundle %u", tick); print(e->path); print(e->suspect); break;
    case WSXD_EVENT_WANT_DETAIL: printf("want-detail %u", tick); break;
    case WSXD_EVENT_PACKET: printf("packet %llx %s", (unsigned long long)e->peer, truth(e->reliable)); print_bytes(e->data, e->size); break;
    case WSXD_EVENT_REPLAY: printf("replay %u %u %.0f", tick, (unsigned)e->last_tick, e->tick_ms * 1000); print(e->match); print(e->setup); break;
    case WSXD_EVENT_INPUT: printf("input %u", tick); print(e->input); print_bytes(e->data, e->size); break;
    case WSXD_EVENT_REPLAY_END: printf("replay-end"); break;
    }
    putchar('\n');
}

static char *saved;
static size_t saved_size;

static void set_saved(const void *data, size_t size, size_t zeros) {
    free(saved);
    saved_size = size + zeros;
    saved = (char *)memcpy(calloc(saved_size + 1, 1), data, size);
}

static const void *save(void *game, size_t *size) {
    (void)game;
    return (*size = saved_size) > 0 ? saved : NULL;
}

static int load(void *game, uint32_t tick, const void *data, size_t size) {
    char text[16];
    if (size == 0 || game != &saved) return 0;
    set_saved(data, size, 0);
    wsxd_trace_at(client, "load", 0, 0, 0);
    snprintf(text, sizeof text, "%lu", (unsigned long)tick);
    wsxd_log(client, text);
    return 1;
}

static void open_client(void) {
    static const wsxd_snapshots snapshots = {save, load, &saved};
    static const char *const env[] = {"flags", "-O2", NULL};
    wsxd_options options = {.game = "driver", .build = "1.0", .env = env, .address = words[1], .token = words[2],
                            .buffer_bytes = (size_t)number(3), .wait = (int)number(4)};
    client = number(5) ? wsxd_open_with(&options, &snapshots) : wsxd_open(&options);
}

static void begin(void) {
    static const char *const moods[] = {"idle", "\"angry\"", NULL};
    static const wsxd_byte_range ram[] = {{0, 2, "pc"}, {2, 14, "stack"}};
    static const wsxd_field_type types[] = {
        {.path = "units[].x", .type = "fixed16"}, {.path = "units[].mood", .names = moods}, {.path = "ram", .layout = ram, .layout_count = 2}};
    wsxd_match_extras extras = {.field_types = types};
    wsxd_contributor contributors[MAX_LIST / 3];
    wsxd_match match = {.id = words[1], .setup = words[5], .contributors = contributors,
                        .keep_ticks = (size_t)number(6), .keep_bytes = (size_t)number(7)};
    char *items[MAX_LIST];
    size_t i;
    for (i = split(words[3], items); i-- > 0;) match.components[i] = items[i];
    match.contributor_count = split(words[4], items) / 3;
    for (i = 0; i < match.contributor_count; i++)
        contributors[i] = (wsxd_contributor){items[3 * i], (uint32_t)atoi(items[3 * i + 1]), (uint32_t)atoi(items[3 * i + 2])};
    match.rollback = strchr(words[2], 'r') != NULL;
    match.details = strchr(words[2], 'p') ? WSXD_PULL_DETAILS : strchr(words[2], 'n') ? WSXD_NO_DETAILS : WSXD_PUSH_DETAILS;
    if (strchr(words[2], 'x')) {
        match.tick_ms = 16.667;
        match.hash_version = 3;
        match.content = "c0ffee";
        match.mod_list = "[\"a\"]";
        match.spectator = match.resume = 1;
        match.owner_id = UINT64_MAX;
        match.lobby_id = 7;
    }
    extras.authority = strchr(words[2], 'a') != NULL;
    extras.compare_trace = strchr(words[2], 't') != NULL;
    extras.compare_input = strchr(words[2], 'i') != NULL;
    extras.field_type_count = strchr(words[2], 'f') ? 3 : 0;
    wsxd_begin_with(client, &match, &extras);
}

static void tick(void) {
    uint64_t components[MAX_LIST], contributors[MAX_LIST];
    wsxd_hashes h = {hex(2), hex(3), components, hashes(4, components), contributors, hashes(5, contributors), words[6]};
    wsxd_tick(client, (uint32_t)number(1), &h);
}

static int describe(void) {
    const char *name = sizes[1] ? words[1] : NULL;
    union { uint32_t bits; float value; } single = {(uint32_t)hex(2)};
    union { uint64_t bits; double value; } wide = {hex(2)};
    if (is("f64")) wsxd_double(state, name, wide.value);
    else if (is("f32")) wsxd_float(state, name, single.value);
    else if (is("state")) state = wsxd_state_begin(client, (uint32_t)number(1));
    else if (is("object")) wsxd_object(state, name);
    else if (is("array")) wsxd_array(state, name);
    else if (is("watch")) wsxd_watch(state);
    else if (is("pop")) wsxd_pop(state);
    else if (is("int")) wsxd_int(state, name, number(2));
    else if (is("uint")) wsxd_uint(state, name, hex(2));
    else if (is("bool")) wsxd_bool(state, name, (int)number(2));
    else if (is("string")) wsxd_string(state, name, words[2]);
    else if (is("bytes")) wsxd_bytes(state, name, words[2], sizes[2]);
    else if (is("due")) puts(truth(wsxd_due(state, name)));
    else if (is("send")) wsxd_state_send(state);
    else if (is("zeros")) {
        void *zeros = calloc((size_t)number(2), 1);
        wsxd_bytes(state, name, zeros, (size_t)number(2));
        free(zeros);
    } else return 0;
    return 1;
}

static void describe_checkpoint(wsxd_state *s, void *game) {
    (void)game;
    wsxd_object(s, words[2]);
    wsxd_int(s, "x", number(3));
    wsxd_state_send(s);
}

static void run(void) {
    static const char *const keys[] = {"mlg.ws", "1", "wsxd.ext", "1", NULL};
    wsxd_stats stats = wsxd_get_stats(client);
    wsxd_reason reason = {(int)number(2), words[3]};
    wsxd_member member = {hex(2), words[3], keys};
    wsxd_event event;
    if (is("open")) open_client();
    else if (is("saves")) set_saved(words[1], sizes[1], (size_t)number(2));
    else if (is("begin")) begin();
    else if (is("tick")) tick();
    else if (is("input")) wsxd_input(client, words[1]);
    else if (is("watchjson")) wsxd_watch_json(client, words[1]);
    else if (is("inputbytes")) wsxd_input_bytes(client, words[1], sizes[1]);
    else if (is("trace")) wsxd_trace_at(client, words[1], 0, number(2), (int)number(3));
    else if (is("tracehere")) wsxd_trace(client, number(1));
    else if (is("enter")) wsxd_scope_push(client, words[1]);
    else if (is("exitscope")) wsxd_scope_pop(client);
    else if (is("entity")) wsxd_entity(client, number(1));
    else if (is("entityname")) wsxd_entity_name(client, words[1]);
    else if (is("checkpoint")) wsxd_checkpoint(client, words[1], hex(2));
    else if (is("checkpointstate")) wsxd_checkpoint_state(client, words[1], describe_checkpoint, NULL);
    else if (is("confirm")) wsxd_confirm(client, (uint32_t)number(1));
    else if (is("detail")) wsxd_detail(client, (uint32_t)number(1), words[2]);
    else if (is("check")) wsxd_check(client, (uint32_t)number(1), !sizes[2], &reason, sizes[2] > 0);
    else if (is("log")) wsxd_log(client, words[1]);
    else if (is("join")) wsxd_join(client, words[1], words[2], words[3]);
    else if (is("leave")) wsxd_leave(client);
    else if (is("members")) wsxd_members(client, hex(1), &member, 1);
    else if (is("packet")) wsxd_packet(client, hex(1), words[2], sizes[2]);
    else if (is("flush")) wsxd_flush(client);
    else if (is("end")) wsxd_end(client);
    else if (is("exit")) exit((int)number(1));
    else if (is("starve")) starve = (long)number(1);
    else if (is("next")) {
        if (wsxd_next(client, &event, (int)number(1))) print_event(&event);
        else puts("none");
    } else if (is("stats")) {
        printf("%lu %lu %lu %lu %lu %lu\n", (unsigned long)stats.shed_ticks, (unsigned long)stats.shed_details,
               (unsigned long)stats.shed_other, (unsigned long)stats.lost_bytes, (unsigned long)stats.connections,
               (unsigned long)stats.queued_bytes);
    } else if (is("close")) {
        puts(truth(wsxd_close(client) == 0));
        client = NULL;
        state = NULL;
    } else abort();
}

int main(void) {
    static char line[1 << 20], nothing[1];
    int i;
    setlocale(LC_ALL, "");
    while (fgets(line, sizeof line, stdin)) {
        for (i = 0; i < MAX_WORDS; i++) {
            words[i] = strtok(i ? NULL : line, " \n");
            if (!words[i]) words[i] = nothing;
            sizes[i] = unescape(words[i]);
        }
        if (sizes[0] && !describe()) run();
        fflush(stdout);
    }
    wsxd_close(client);
    return 0;
}
