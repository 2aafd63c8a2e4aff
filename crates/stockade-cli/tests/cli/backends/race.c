// Connects to one port again and again, while a thread swaps the address and the descriptor.
// On a busy machine that thread may not run for a while, so this goes on until the race has shown
// both of its sides: a connection to the first port, and one to the second or its refusal.
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static volatile union {
    struct sockaddr_in ip;
    struct sockaddr_un local;
} address;
static int ports[2];
static volatile int kinds[2];
enum { SWAPPED = 99 };

static void *swap(void *unused) {
    for (unsigned turn = 0;; turn++) {
        address.ip.sin_port = htons(ports[turn % 2]);
        address.ip.sin_family = turn % 3 ? AF_INET : AF_UNIX;
        if (turn % 5 == 0) dup2(kinds[turn / 5 % 2], SWAPPED);
    }
    return unused;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    ports[0] = atoi(words[1]);
    ports[1] = atoi(words[2]);
    address.ip.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    kinds[0] = kinds[1] = socket(AF_UNIX, SOCK_STREAM, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, swap, NULL);
    int reached[2] = {0}, refused = 0;
    time_t deadline = time(NULL) + 30;
    for (int round = 0; round < 600 || !reached[0] || !(reached[1] || refused); round++) {
        if (time(NULL) > deadline) break;
        int own = kinds[1] = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        int failed = connect(round % 2 ? own : SWAPPED, (void *)&address, sizeof address.ip);
        refused |= failed && errno == ECONNREFUSED;
        struct sockaddr_in peer;
        if (!getpeername(own, (void *)&peer, &(socklen_t){sizeof peer}))
            reached[ntohs(peer.sin_port) != ports[0]] = 1;
        kinds[1] = kinds[0];
        close(own);
    }
    printf("%s, %s\n", reached[0] ? "reached" : "never",
           reached[1] ? "reached" : refused ? "refused" : "never");
}
