/*
 * charts_drawn SCREEN: prints a letter for each of pmchart's charts in Xvfb's screen file, from the
 * top: 'x' if something is plotted above its baseline, and '-' if not.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The file's format is XWD, and these are words of its header. */
enum { HEADER_BYTES = 0, WIDTH = 4, HEIGHT = 5, COLORS = 19, HEADER_WORDS = 25, COLOR_BYTES = 12 };
enum { CANVAS = 0x6ca2c9, MOST_PIXELS = 1024 };
/* In pixels. The rounded corners of an empty chart account for a few that are not canvas. */
enum { LEAST_WIDTH = 250, LEAST_GAP = 10, BASELINE = 4, LEAST_PLOTTED = 50 };

static uint32_t screen[MOST_PIXELS][MOST_PIXELS];
static size_t width, height;

static void read_screen(const char *path)
{
    uint32_t header[HEADER_WORDS];
    FILE *file = fopen(path, "rb");
    if (file == NULL || fread(header, sizeof header, 1, file) != 1)
        errx(EXIT_FAILURE, "cannot read %s", path);
    width = ntohl(header[WIDTH]);
    height = ntohl(header[HEIGHT]);
    long pixels_at = (long)ntohl(header[HEADER_BYTES]) + (long)ntohl(header[COLORS]) * COLOR_BYTES;
    if (width > MOST_PIXELS || height > MOST_PIXELS || fseek(file, pixels_at, SEEK_SET) != 0)
        errx(EXIT_FAILURE, "%s is not a small screen", path);
    for (size_t y = 0; y < height; y++) {
        if (fread(screen[y], sizeof screen[y][0], width, file) != width)
            errx(EXIT_FAILURE, "%s is cut short", path);
    }
    fclose(file);
}

/* Frames, text and the window are grey. */
static bool is_colored(uint32_t pixel)
{
    int red = (uint8_t)(pixel >> 16);
    int green = (uint8_t)(pixel >> 8);
    int blue = (uint8_t)pixel;
    return abs(red - green) + abs(green - blue) > 8;
}

static size_t count_colored(size_t y, bool with_canvas)
{
    size_t count = 0;
    for (size_t x = 0; x < width; x++)
        count += is_colored(screen[y][x]) && (with_canvas || (screen[y][x] & 0xffffff) != CANVAS);
    return count;
}

static bool is_in_chart(size_t y)
{
    return count_colored(y, true) >= LEAST_WIDTH;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "usage: charts_drawn SCREEN");
    read_screen(argv[1]);
    for (size_t top = 0; top < height; top++) {
        if (!is_in_chart(top))
            continue;
        size_t bottom = top;
        for (size_t y = top; y < height && y < bottom + LEAST_GAP; y++) {
            if (is_in_chart(y))
                bottom = y;
        }
        size_t plotted = 0;
        for (size_t y = top; y + BASELINE < bottom; y++)
            plotted += count_colored(y, false);
        putchar(plotted >= LEAST_PLOTTED ? 'x' : '-');
        top = bottom;
    }
    putchar('\n');
    return EXIT_SUCCESS;
}
