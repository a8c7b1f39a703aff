/* Does to wsxd.exe what its first argument names. Without one, it prints on both streams and exits 42. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

static int exists(const char *path) { return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES; }

/* Prints 1 MB once the file `go` exists, and makes the file `done` if all of it was taken. */
static int flood(const char *go, const char *done) {
    for (int tries = 0; !exists(go) && tries < 6000; tries++) Sleep(10);
    for (int line = 0; line < 10000; line++)
        if (printf("%098d\n", line) < 0) return 1;
    return fflush(stdout) != 0 || !fopen(done, "w");
}

/* Runs a command line exactly as given, as Explorer does. */
static int run(char *line) {
    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    DWORD code = 1;
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process)) return 1;
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    return (int)code;
}

int main(int argc, char **argv) {
    if (argc == 4 && !strcmp(argv[1], "flood")) return puts("ready") < 0 || fflush(stdout) || flood(argv[2], argv[3]);
    if (argc == 3 && !strcmp(argv[1], "hold")) return !fopen(argv[2], "r") || puts("ready") < 0 || fflush(stdout) || getchar() == 0;
    if (argc == 3 && !strcmp(argv[1], "run")) return run(argv[2]);
    puts("to stdout");
    fputs("to stderr\n", stderr);
    return 42;
}
