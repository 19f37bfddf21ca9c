/* The server as a program on the host: requests on stdin, replies on stdout.
 *
 * Standard C is enough on every system, since frames are lines of text and survive newline translation.
 */
#include <stdio.h>
#include <string.h>

#include "hebbit_server.h"

static void put(char character)
{
    putchar(character);
    if (character == '\n')
        fflush(stdout);
}

int main(void)
{
    /* A full pipe blocks its writer and loses nothing, so queue_bytes only sets the host's pipeline depth. */
    static const hebbit_port port = {"native", 0, 32768, HEBBIT_TABLES_UNKNOWN, put, NULL, NULL};
    static char text[4096];
    hebbit_server server;

    hebbit_server_init(&server, &hebbit_served);
    while (fgets(text, sizeof text, stdin))
        hebbit_server_feed(&server, &port, (const uint8_t *)text, strlen(text));
    return 0;
}
