/* Preloaded into the driver. Godot cannot size a socket's buffer, which may grow to megabytes. Where
 * a test asks for small segments in order to see shedding, this keeps that buffer small too. */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length) {
    int result = (int)syscall(SYS_connect, fd, address.__sockaddr__, length), error = errno;
    int segment = 0, buffer = 8 << 10;
    socklen_t size = sizeof segment;
    if (getsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &segment, &size) == 0 && segment < 1024)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof buffer);
    errno = error;
    return result;
}
