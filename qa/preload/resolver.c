/* Stands in for a name server: "known" is this machine, "hangs" hangs, and no other name exists. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **) =
        dlsym(RTLD_NEXT, "getaddrinfo");
    while (strcmp(name, "hangs") == 0)
        sleep(30);
    struct addrinfo numeric = hints != NULL ? *hints : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    return real(strcmp(name, "known") == 0 ? "127.0.0.1" : name, service, &numeric, found);
}
