/* A name service that knows split.test, and cannot live inside a program called stockade. */
#define _GNU_SOURCE
#include <errno.h>
#include <netdb.h>
#include <nss.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void loaded(void) {
    char own[4096] = {0};
    if (readlink("/proc/self/exe", own, sizeof own - 1) > 0 && !strcmp(basename(own), "stockade"))
        _exit(99);
}

enum nss_status _nss_made_up_gethostbyname2_r(const char *name, int family, struct hostent *found,
                                              char *room, size_t size, int *error, int *why) {
    static char address[] = {127, 0, 0, 1}, *addresses[] = {address, NULL}, *aliases[] = {NULL};
    if (family != AF_INET || strcmp(name, "split.test")) {
        *error = ENOENT, *why = HOST_NOT_FOUND;
        return NSS_STATUS_NOTFOUND;
    }
    *found = (struct hostent){"split.test", aliases, AF_INET, 4, addresses};
    return NSS_STATUS_SUCCESS;
}
