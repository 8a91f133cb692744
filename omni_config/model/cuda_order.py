"""Run as a script, this prints the PCI address of each GPU in the order that CUDA counts them."""

import ctypes


def bus_ids() -> list[str]:
    """Raises OSError."""
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if code := getattr(cuda, name)(*arguments):
            raise OSError(f"{name} failed with {code}")

    count, device, text = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(32)
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.pointer(count))
    found = []
    for index in range(count.value):
        call("cuDeviceGet", ctypes.pointer(device), index)
        call("cuDeviceGetPCIBusId", text, len(text), device)
        found.append(text.value.decode())
    return found


if __name__ == "__main__":
    print(*bus_ids())
