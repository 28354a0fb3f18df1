targets:
  verify_attn:
    tune: # verify_attn/tuning.cuh says what each does
      FLASH_BLOCK_ROWS: [32, 48]
      FLASH_NARROW_ROWS: [32, 48]
      FLASH_FP8_NARROW_ROWS: [32, 40, 48]
      FLASH_STAGES: [4, 8]
      FLASH_MIN_SPAN_TILES: [2, 4]
