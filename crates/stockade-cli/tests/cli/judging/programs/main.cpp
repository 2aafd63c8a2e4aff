// Reads a way to behave and N. The right answer is the sum of 1 to N. Every way ends by itself.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long deep(long n) {
    volatile char frame[64] = {0};
    return n == 0 ? 0 : n + deep(n - 1) + frame[0];
}

static void spin(double seconds) {
    while (clock() < seconds * CLOCKS_PER_SEC) {}
}

static int guess() {
    long low = 1, high = 1000000;
    for (char reply[2] = "?"; *reply != '=';) {
        long middle = (low + high) / 2;
        printf("%ld\n", middle);
        fflush(stdout);
        if (scanf("%1s", reply) != 1) return 1;
        if (*reply == '<') high = middle - 1; else low = middle + 1;
    }
    return 0;
}

int main() {
    char way[16];
    long n;
    if (scanf("%15s %ld", way, &n) != 2) return 1;
    auto is = [&](const char *name) { return strcmp(way, name) == 0; };
    if (is("guess")) return guess();
    if (is("slow")) spin(3);
    if (is("sleeping")) sleep(20);
    for (int i = 0; is("forking") && i < 4; i++) {
        if (fork() == 0) return spin(0.5), 0;
    }
    while (wait(nullptr) > 0) {}
    for (long i = 0; is("hungry") && i < 1 << 17; i++) *(volatile char *)malloc(4096) = 1;
    for (long i = 0; is("flooding") && i < 1 << 16; i++) printf("%1024d", 0);
    if (is("crashing")) abort();
    printf("%ld\n", is("recursive") ? deep(n) : n * (n + 1) / 2 + is("wrong"));
}
