/* The core's counter gives the low 24 bits. The microsecond timer shares its crystal, and tells how often they wrapped. */
#include "hebbit_cycles.h"

#include "hardware/clocks.h"
#include "hardware/sync.h"
#include "hardware/timer.h"

#define TICK_MASK 0xFFFFFFu

#ifdef __riscv
#include "hardware/riscv.h"

#define start_counter() riscv_clear_csr(mcountinhibit, RVCSR_MCOUNTINHIBIT_CY_BITS)
#define read_counter() riscv_read_csr(mcycle)
#else
#include "hardware/structs/systick.h"

#define SYST_CSR_ENABLE 1u
#define SYST_CSR_CLKSOURCE 4u
#define start_counter() \
    (systick_hw->rvr = TICK_MASK, systick_hw->cvr = 0, systick_hw->csr = SYST_CSR_CLKSOURCE | SYST_CSR_ENABLE)
#define read_counter() (0 - systick_hw->cvr)
#endif

static uint32_t overhead;

/* In SRAM, so that no wait for flash is counted. */
int __no_inline_not_in_flash_func(hebbit_cycles_count)(int (*call)(void), uint32_t *cycles)
{
    const uint32_t interrupts = save_and_disable_interrupts(), start = time_us_32();

    start_counter();
    uint32_t ticks = read_counter();
    const int result = call();
    ticks = (read_counter() - ticks) & TICK_MASK;
    const uint64_t microseconds = time_us_32() - start;
    restore_interrupts(interrupts);

    const uint64_t estimate = microseconds * clock_get_hz(clk_sys) / 1000000;
    const uint64_t wrapped = (estimate + TICK_MASK / 2 - ticks) & ~(uint64_t)TICK_MASK;
    *cycles = (uint32_t)MIN(wrapped + ticks - overhead, UINT32_MAX);
    return result;
}

static int __not_in_flash_func(run_empty_call)(void)
{
    return 0;
}

void hebbit_cycles_calibrate(void)
{
    int (*volatile opaque_call)(void) = run_empty_call;
    uint32_t cycles;

    overhead = 0;
    hebbit_cycles_count(opaque_call, &cycles);
    overhead = cycles;
}
