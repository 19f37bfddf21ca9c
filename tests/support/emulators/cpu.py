"""Emulated Arm and RISC-V CPUs that fault on writes to code and on access past the end of a buffer."""

import unicorn
from unicorn import arm_const, riscv_const

RV32 = ["-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+a+c", "-ffreestanding", "-nostdlib"]


PAGE_BYTES = 4096


class StrictArm:
    """A Cortex-M with read-only code, a guard page after each buffer, and a check of callee-saved registers."""

    RETURN_ADDRESS = 0x1000
    CALLEE_SAVED_REGISTERS = tuple(getattr(arm_const, f"UC_ARM_REG_R{index}") for index in range(4, 12))
    ARGUMENT_REGISTERS = tuple(getattr(arm_const, f"UC_ARM_REG_R{index}") for index in range(4))

    def __init__(self, model=arm_const.UC_CPU_ARM_CORTEX_M0):
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.cpu.ctl_set_cpu_model(model)
        self.cpu.mem_map(self.RETURN_ADDRESS, PAGE_BYTES)
        self.next_address = 0x3000_0000
        self.stack = self.allocate(PAGE_BYTES) + PAGE_BYTES

    def load(self, segments):
        """Map the (address, bytes) pairs in `segments` as read-only, executable memory."""
        start = min(address for address, _ in segments) // PAGE_BYTES * PAGE_BYTES
        end = max(address + len(data) for address, data in segments)
        self.cpu.mem_map(
            start, -(-(end - start) // PAGE_BYTES) * PAGE_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        )
        for address, data in segments:
            self.cpu.mem_write(address, data)

    def allocate(self, size, misalign=0):
        """Return the address of `size` bytes, filled with 0xA5, that end within a word of a guard page."""
        mapped = -(-(size + 4) // PAGE_BYTES) * PAGE_BYTES
        self.cpu.mem_map(self.next_address, mapped)
        self.cpu.mem_write(self.next_address, b"\xa5" * mapped)
        self.next_address += mapped + PAGE_BYTES
        return (self.next_address - PAGE_BYTES - size - misalign) // 4 * 4 + misalign

    def call(self, address, *arguments):
        for register, value in (
            *zip(self.ARGUMENT_REGISTERS, arguments, strict=False),
            *zip(self.CALLEE_SAVED_REGISTERS, self.CALLEE_SAVED_REGISTERS, strict=True),
        ):
            self.cpu.reg_write(register, value)
        self.cpu.reg_write(arm_const.UC_ARM_REG_SP, self.stack)
        self.cpu.reg_write(arm_const.UC_ARM_REG_LR, self.RETURN_ADDRESS | 1)
        self.cpu.emu_start(address | 1, self.RETURN_ADDRESS, timeout=60_000_000)
        assert self.cpu.reg_read(arm_const.UC_ARM_REG_PC) == self.RETURN_ADDRESS
        assert self.cpu.reg_read(arm_const.UC_ARM_REG_SP) == self.stack
        assert (
            tuple(self.cpu.reg_read(register) for register in self.CALLEE_SAVED_REGISTERS)
            == self.CALLEE_SAVED_REGISTERS
        )
        return self.cpu.reg_read(arm_const.UC_ARM_REG_R0)


def read_segments(elf):
    """Return the (address, bytes) of each loadable segment of `elf`."""
    return [(segment["p_vaddr"], segment.data()) for segment in elf.iter_segments("PT_LOAD")]


class StrictRiscV(StrictArm):
    """An RV32 CPU with the memory protection of StrictArm."""

    ARGUMENT_REGISTERS = tuple(getattr(riscv_const, f"UC_RISCV_REG_A{index}") for index in range(4))

    def __init__(self):
        self.cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        self.cpu.mem_map(self.RETURN_ADDRESS, PAGE_BYTES)
        self.next_address = 0x3000_0000
        self.stack = self.allocate(PAGE_BYTES) + PAGE_BYTES

    def call(self, address, *arguments):
        for register, value in zip(self.ARGUMENT_REGISTERS, arguments, strict=False):
            self.cpu.reg_write(register, value)
        self.cpu.reg_write(riscv_const.UC_RISCV_REG_SP, self.stack)
        self.cpu.reg_write(riscv_const.UC_RISCV_REG_RA, self.RETURN_ADDRESS)
        self.cpu.emu_start(address, self.RETURN_ADDRESS, timeout=60_000_000)
        assert self.cpu.reg_read(riscv_const.UC_RISCV_REG_PC) == self.RETURN_ADDRESS
        return self.cpu.reg_read(riscv_const.UC_RISCV_REG_A0)
