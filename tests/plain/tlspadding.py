"""TLS CBC padding: n + 1 bytes, each of value n."""


def unpadded_length(record, mac_size=20):
    """The length without the padding, or -1 when the padding is invalid."""
    n = record[-1]
    if n + 1 + mac_size > len(record):
        return -1
    for i in range(1, n + 2):
        if record[-i] != n:
            return -1
    return len(record) - n - 1
