"""GGUF files that hold metadata and no weights."""

import gguf


def write_metadata(path, fields):
    """`fields` maps each key to a text, a number or a list of either."""
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in fields.items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path
