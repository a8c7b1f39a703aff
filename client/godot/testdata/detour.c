/* Preloaded into the driver, since Godot speaks only TCP. Where a test has put a Unix socket behind
 * a port (see listenBehindPort), this connects there instead. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length) {
    struct sockaddr_un behind = {.sun_family = AF_UNIX};
    int name = sprintf(behind.sun_path + 1, "wsxd-behind-%d", ntohs(address.__sockaddr_in__->sin_port));
    int other = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), result;
    int buffer = 4 << 10; /* so small that writes end within a line */
    setsockopt(other, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof buffer);
    if (syscall(SYS_connect, other, &behind, offsetof(struct sockaddr_un, sun_path) + 1 + name) == 0) {
        result = dup2(other, fd) < 0 ? -1 : 0;
        close(other);
        return result;
    }
    close(other);
    return (int)syscall(SYS_connect, fd, address.__sockaddr__, length);
}

/* Godot would warn that a Unix socket has no TCP_NODELAY. */
int setsockopt(int fd, int level, int option, const void *value, socklen_t length) {
    int result = (int)syscall(SYS_setsockopt, fd, level, option, value, length);
    return level == IPPROTO_TCP ? 0 : result;
}
