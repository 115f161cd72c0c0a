#include "jobs/output/terminal.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "common/scan.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor, and no wrapping should a terminal disagree on a width. */
static const char enter_codes[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_codes[] = STYLE_PLAIN "\033[?7h\033[?25h\033[?1049l";

static const struct {
    const char *code; /* after ESC [ or ESC O */
    enum key key;
} special_keys[] = {
    {"A", KEY_UP},    {"B", KEY_DOWN},     {"C", KEY_RIGHT},      {"D", KEY_LEFT}, {"H", KEY_HOME},
    {"1~", KEY_HOME}, {"5~", KEY_PAGE_UP}, {"6~", KEY_PAGE_DOWN}, {"F", KEY_END},  {"4~", KEY_END},
};

static struct termios original_modes;
static sigset_t mask_while_waiting;
static volatile sig_atomic_t has_keyboard;
static volatile sig_atomic_t screen_taken;
static volatile sig_atomic_t redraw_wanted;

static char typed[64];
static const char *unread = typed;

bool terminal_is_capable(void)
{
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) == 1 && type != NULL && type[0] != '\0' &&
           strcmp(type, "dumb") != 0;
}

struct terminal_size terminal_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct terminal_size){size.ws_col > 0 ? size.ws_col : 80U,
                                  size.ws_row > 0 ? size.ws_row : 24U};
}

/* Signal handlers call this, so it uses no stdio. */
static void send_codes(const char *codes)
{
    ssize_t ignored = write(STDOUT_FILENO, codes, strlen(codes));
    (void)ignored;
}

static void take_screen(void)
{
    /* In the background this stops us, before the shell's modes are taken for the original. */
    tcdrain(STDOUT_FILENO);
    has_keyboard = tcgetattr(STDIN_FILENO, &original_modes) == 0;
    screen_taken = 1;
    if (has_keyboard != 0) {
        struct termios modes = original_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    send_codes(enter_codes);
}

static void return_screen(void)
{
    if (screen_taken == 0)
        return;
    if (has_keyboard != 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
    send_codes(leave_codes);
    screen_taken = 0;
}

static void handle(int signal_number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(signal_number, &action, NULL);
}

/* Acts at once, since a terminal that takes no output may keep the main loop for long. */
static void on_end_or_stop(int signal_number)
{
    int saved_errno = errno;
    return_screen();
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    handle(signal_number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(signal_number);

    handle(signal_number, on_end_or_stop);
    redraw_wanted = 1;
    errno = saved_errno;
}

static void on_change(int signal_number)
{
    (void)signal_number;
    redraw_wanted = 1;
}

static void catch_signals(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old;
        if (number == SIGWINCH || number == SIGCONT)
            handle(number, on_change);
        else if (number != SIGCHLD && number != SIGURG && number != SIGTTIN && number != SIGTTOU &&
                 sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            handle(number, on_end_or_stop);
    }
}

void terminal_enter(void)
{
    /* These are let in only while we wait for a key, so that none is missed. */
    sigset_t changes;
    sigemptyset(&changes);
    sigaddset(&changes, SIGWINCH);
    sigaddset(&changes, SIGCONT);
    sigprocmask(SIG_BLOCK, &changes, &mask_while_waiting);
    catch_signals();
    take_screen();
}

void terminal_leave(void)
{
    return_screen();
}

void terminal_draw(const char *lines, size_t height)
{
    if (screen_taken == 0)
        take_screen();
    /* Each line is erased first: erasing after a full line would take its last character. */
    struct text frame = {0};
    for (size_t line = 1; line <= height; line++) {
        text_append_format(&frame, "\033[%zuH\033[K", line);
        text_append_bytes(&frame, lines, strcspn(lines, "\n"));
        lines = scan_next_line(lines);
    }
    fputs(text_string(&frame), stdout);
    fflush(stdout);
    text_free(&frame);
}

static int take_typed_key(void)
{
    if (!scan_literal(&unread, "\033[") && !scan_literal(&unread, "\033O"))
        return (uint8_t)*unread++;
    for (size_t i = 0; i < COUNT_OF(special_keys); i++) {
        if (scan_literal(&unread, special_keys[i].code))
            return (int)special_keys[i].key;
    }
    unread += strspn(unread, "0123456789;");
    unread += *unread != '\0' ? 1 : 0;
    return KEY_REDRAW;
}

/* Returns whether `fd` is readable. */
static bool wait_for_input(int64_t wait_ns, int fd)
{
    /* Signals are held back until the wait begins, so that none slips in just before it. */
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    struct pollfd inputs[] = {{.fd = has_keyboard != 0 ? STDIN_FILENO : -1, .events = POLLIN},
                              {.fd = fd, .events = POLLIN}};
    struct timespec timeout = {.tv_sec = wait_ns / SECOND, .tv_nsec = wait_ns % SECOND};
    if (redraw_wanted == 0)
        ppoll(inputs, COUNT_OF(inputs), &timeout, &mask_while_waiting);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    if (inputs[0].revents == 0)
        return inputs[1].revents != 0;

    ssize_t length = read(STDIN_FILENO, typed, sizeof typed - 1);
    typed[length > 0 ? length : 0] = '\0';
    /* With SIGHUP ignored, this is the only sign that the terminal has gone. */
    bool gone = length == 0 || (length < 0 && errno == EIO);
    unread = gone ? "q" : typed;
    return false;
}

int terminal_next_key(int64_t until_ns, int fd)
{
    for (bool late = false;;) {
        if (*unread != '\0')
            return take_typed_key();
        if (redraw_wanted != 0) {
            redraw_wanted = 0;
            return KEY_REDRAW;
        }
        if (late)
            return KEY_TIME_IS_UP;
        int64_t wait_ns = until_ns - clock_monotonic();
        late = wait_for_input(wait_ns > 0 ? wait_ns : 0, fd) || wait_ns <= 0;
    }
}
