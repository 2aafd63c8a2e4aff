// Connects to one port again and again, while a thread swaps the address and the descriptor.
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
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
    int connected = 0;
    for (int round = 0; round < 600 || (!connected && round < 60000); round++) {
        int own = kinds[1] = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        connect(round % 2 ? own : SWAPPED, (void *)&address, sizeof address.ip);
        struct sockaddr_in peer;
        connected += !getpeername(own, (void *)&peer, &(socklen_t){sizeof peer});
        kinds[1] = kinds[0];
        close(own);
    }
    puts(connected ? "connected" : "never");
}
