#include "jobs/pcp/connect.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/pcp/compat.h"

#include <dirent.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

/* Ignored by default, and sent by nothing else. */
#define INTERRUPTION SIGURG
#define SHORTEST_TURN_NS (100 * MILLISECOND)
#define LONGEST_TURN_NS SECOND

enum { PMCD_PORT = 44321 };

struct peer {
    char address[NI_MAXHOST]; /* empty if libpcp was given the name */
    long port;
};

static _Thread_local struct peer last_connected;

/* Only the thread at the head of the line watches the one whose turn it is. */
static pthread_mutex_t line = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_over;
static struct {
    bool taken;
    bool interrupted;
    pthread_t holder;
    struct peer peer;
    int64_t until_ns;
} turn;

static void remember_peer(const char *address, const char *port)
{
    const char *chosen = port[0] == ':' ? port + 1 : getenv("PMCD_PORT");
    last_connected.port = chosen != NULL ? strtol(chosen, NULL, 10) : PMCD_PORT;
    snprintf(last_connected.address, sizeof last_connected.address, "%s", address);
}

static int connect_addresses(const struct addrinfo *address, const char *port)
{
    int context = -EHOSTUNREACH;
    for (; address != NULL && context < 0; address = address->ai_next) {
        char number[NI_MAXHOST];
        if (getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof number, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        char *host = alloc_format(address->ai_family == AF_INET6 ? "[%s]%s" : "%s%s", number, port);
        context = pmNewContext(PM_CONTEXT_HOST, host);
        free(host);
        remember_peer(number, port);
    }
    return context;
}

/* A proxy looks names up for itself, and TLS and authentication need the name. */
static bool is_plain_name(const char *host)
{
    return strpbrk(host, "/@?[") == NULL && host[strlen(host) - 1] != ':' &&
           getenv("PMPROXY_HOST") == NULL;
}

static int connect_name(struct connect_result *connected, const char *host)
{
    const char *port = strchrnul(host, ':');
    char *name = alloc_format("%.*s", (int)(port - host), host);
    struct addrinfo *addresses = NULL;
    int status =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    free(name);
    if (status != 0) {
        connected->error = gai_strerror(status);
        return -EHOSTUNREACH;
    }
    int context = connect_addresses(addresses, port);
    freeaddrinfo(addresses);
    return context;
}

int connect_host(struct connect_result *connected, const char *host)
{
    int64_t began_ns = clock_monotonic();
    connected->error = NULL;
    last_connected.address[0] = '\0';
    int context =
        is_plain_name(host) ? connect_name(connected, host) : pmNewContext(PM_CONTEXT_HOST, host);
    connected->took_ns = clock_monotonic() - began_ns;
    return context;
}

static bool leads_to(int fd, const struct peer *peer)
{
    struct sockaddr_storage storage;
    socklen_t length = sizeof storage;
    char address[NI_MAXHOST];
    char port[NI_MAXSERV];
    return getpeername(fd, (struct sockaddr *)&storage, &length) == 0 &&
           getnameinfo((struct sockaddr *)&storage, length, address, sizeof address, port,
                       sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) == 0 &&
           strcmp(address, peer->address) == 0 && strtol(port, NULL, 10) == peer->port;
}

/*
 * From PCP 6.3, libpcp goes on waiting after a signal. It does not tell which socket it waits on.
 */
static void hang_up(const struct peer *peer)
{
    DIR *open_files = peer->address[0] != '\0' ? opendir("/proc/self/fd") : NULL;
    if (open_files == NULL)
        return;
    for (struct dirent *entry; (entry = readdir(open_files)) != NULL;) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && leads_to(fd, peer))
            shutdown(fd, SHUT_RDWR);
    }
    closedir(open_files);
}

static void on_interruption(int signal_number)
{
    (void)signal_number;
}

static void prepare_turns(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&turn_over, &monotonic);
    sigaction(INTERRUPTION,
              &(struct sigaction){.sa_handler = on_interruption, .sa_flags = SA_RESTART}, NULL);
}

static void mask_interruption(int how)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, INTERRUPTION);
    pthread_sigmask(how, &only, NULL);
}

void connect_begin_lookup(const struct connect_result *connected)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, prepare_turns);
    pthread_mutex_lock(&line);
    pthread_mutex_lock(&lock);
    while (turn.taken) {
        /* Again and again, since a signal is lost on a thread that is between two waits. */
        if (clock_monotonic() >= turn.until_ns) {
            if (!turn.interrupted)
                hang_up(&turn.peer);
            turn.interrupted = true;
            turn.until_ns = clock_monotonic() + 10 * MILLISECOND;
            pthread_kill(turn.holder, INTERRUPTION);
        }
        struct timespec until = {turn.until_ns / SECOND, turn.until_ns % SECOND};
        pthread_cond_timedwait(&turn_over, &lock, &until);
    }
    turn.taken = true;
    turn.interrupted = false;
    turn.holder = pthread_self();
    turn.peer = last_connected;
    /* A host that is far away took long to connect to, as well. */
    turn.until_ns =
        clock_monotonic() + MIN(SHORTEST_TURN_NS + 2 * connected->took_ns, LONGEST_TURN_NS);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&line);
    mask_interruption(SIG_UNBLOCK);
}

bool connect_end_lookup(void)
{
    mask_interruption(SIG_BLOCK);
    pthread_mutex_lock(&lock);
    bool undisturbed = !turn.interrupted;
    turn.taken = false;
    pthread_cond_signal(&turn_over);
    pthread_mutex_unlock(&lock);
    return undisturbed;
}
