/* Preloaded into programs that cannot be told where to listen: narrows the wildcard address to loopback. */
#include <netinet/in.h>
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int fd, const struct sockaddr *address, socklen_t size) {
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    if (address->sa_family == AF_INET && size >= sizeof v4) {
        v4 = *(const struct sockaddr_in *)address;
        if (v4.sin_addr.s_addr == INADDR_ANY) v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return syscall(SYS_bind, fd, &v4, sizeof v4);
    }
    if (address->sa_family == AF_INET6 && size >= sizeof v6) {
        int only = 0;
        socklen_t length = sizeof only;
        v6 = *(const struct sockaddr_in6 *)address;
        getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, &length);
        if (IN6_IS_ADDR_UNSPECIFIED(&v6.sin6_addr))
            inet_pton(AF_INET6, only ? "::1" : "::ffff:127.0.0.1", &v6.sin6_addr);
        return syscall(SYS_bind, fd, &v6, sizeof v6);
    }
    return syscall(SYS_bind, fd, address, size);
}
