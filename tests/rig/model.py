"""A one-layer model with random weights, which the real llama-server loads in a moment."""

import itertools
import string

import gguf
import numpy as np

WIDTH, HEADS, FEED_FORWARD, VOCABULARY, CONTEXT = 64, 4, 128, 512, 4096


def write_model(path, seed=0):
    """Writes a GGUF file and returns its path. Every token that it favours is a printable word."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(1)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(WIDTH // HEADS)
    first_word = _add_vocabulary(writer)
    for name, tensor in _tensors(np.random.default_rng(seed), first_word).items():
        writer.add_tensor(f"{name}.weight", tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer):
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL}
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    first_word = len(tokens)
    letters = string.ascii_lowercase
    words = itertools.chain(letters, map("".join, itertools.product(letters, repeat=2)))
    tokens |= {f"▁{w}": kinds.NORMAL for w in itertools.islice(words, VOCABULARY - first_word)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_scores([0.0] * VOCABULARY)
    writer.add_token_types(list(tokens.values()))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    return first_word


def _tensors(random, first_word):
    output = random.normal(0, 1, (VOCABULARY, WIDTH))
    output[:first_word] = 0  # a stray byte token would make the text invalid UTF-8
    return {
        "token_embd": random.normal(0, 1, (VOCABULARY, WIDTH)),
        "output": output,
        **{name: np.ones(WIDTH) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")},
        **{f"blk.0.attn_{n}": random.normal(0, 0.2, (WIDTH, WIDTH)) for n in (*"qkv", "output")},
        "blk.0.ffn_gate": random.normal(0, 0.2, (FEED_FORWARD, WIDTH)),
        "blk.0.ffn_up": random.normal(0, 0.2, (FEED_FORWARD, WIDTH)),
        "blk.0.ffn_down": random.normal(0, 0.2, (WIDTH, FEED_FORWARD)),
    }
