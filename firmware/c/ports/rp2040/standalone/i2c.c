/* One I2C bus, as its only controller. */
#include "board.h"

#define MIN_HZ 10000
#define MAX_HZ 400000
#define MAX_ADDRESS 0x7F
#define SDA_HOLD_CYCLES (CLOCK_MHZ * 300 / 1000 + 1) /* the bus's 300 ns */
#define TIMEOUT_US 100000

static unsigned block;
static uint32_t bit_cycles, byte_us;

static void restart_block(void)
{
    uint32_t low_cycles = bit_cycles * 3 / 5;

    reset_blocks(RESET_I2C(block));
    IC_ENABLE(block) = 0;
    IC_CON(block) = IC_CON_MASTER_MODE | IC_CON_SPEED_FAST | IC_CON_IC_RESTART_EN | IC_CON_IC_SLAVE_DISABLE;
    IC_FS_SCL_LCNT(block) = low_cycles;
    IC_FS_SCL_HCNT(block) = bit_cycles - low_cycles;
    IC_FS_SPKLEN(block) = low_cycles / 16 < UINT8_MAX ? low_cycles / 16 : UINT8_MAX;
    IC_SDA_HOLD(block) = SDA_HOLD_CYCLES;
}

/* The pin functions repeat every four pins: I2C0's SDA and SCL, then I2C1's. */
bool hebbit_i2c_begin(unsigned sda_pin, unsigned scl_pin, uint32_t hertz)
{
    if (sda_pin >= PIN_COUNT || scl_pin >= PIN_COUNT || sda_pin % 2 || scl_pin % 4 != sda_pin % 4 + 1)
        return false;
    if (hertz < MIN_HZ || hertz > MAX_HZ)
        return false;
    block = sda_pin % 4 / 2;
    bit_cycles = (CLOCK_MHZ * 1000000 + hertz - 1) / hertz;
    byte_us = 9 * bit_cycles / CLOCK_MHZ + 1;
    restart_block();
    pin_connect(sda_pin, GPIO_CTRL_FUNCSEL_I2C, HEBBIT_PULL_UP);
    pin_connect(scl_pin, GPIO_CTRL_FUNCSEL_I2C, HEBBIT_PULL_UP);
    return true;
}

bool hebbit_i2c_transfer(unsigned address, const uint8_t *written, size_t writes, uint8_t *read, size_t reads)
{
    size_t total = writes + reads, queued = 0, received = 0;
    uint32_t last_progress_time = TIMERAWL;

    if (!bit_cycles || !total || address > MAX_ADDRESS)
        return false;
    IC_ENABLE(block) = 0;
    IC_TAR(block) = address;
    IC_ENABLE(block) = 1;
    (void)IC_CLR_INTR(block);
    while (TIMERAWL - last_progress_time < TIMEOUT_US) {
        uint32_t events = IC_RAW_INTR_STAT(block);

        while (received < reads && IC_RXFLR(block))
            read[received++] = (uint8_t)IC_DATA_CMD(block);
        if (events & IC_INTR_STOP_DET) /* which also follows a missing acknowledgement */
            return !(events & IC_INTR_TX_ABRT) && received == reads;

        /* No more reads are queued than the receive FIFO can hold. */
        while (!(events & IC_INTR_TX_ABRT) && queued < total && queued < writes + received + IC_FIFO_DEPTH &&
               IC_TXFLR(block) < IC_FIFO_DEPTH) {
            uint32_t command = queued < writes ? written[queued] : IC_DATA_CMD_READ;

            if (writes && queued == writes)
                command |= IC_DATA_CMD_RESTART;
            IC_DATA_CMD(block) = ++queued == total ? command | IC_DATA_CMD_STOP : command;
            last_progress_time = TIMERAWL;
        }
        sleep_until(TIMERAWL + byte_us);
    }
    restart_block();
    return false;
}
