/* The C interface of gpubench's timing library. bench.cuh, test.cuh and the Python module
 * gpubench.harness wrap it, and are what a bench normally uses.
 *
 * Call it from one thread. A returned string lasts until the same function is called again. */
#ifndef GPUBENCH_HARNESS_H
#define GPUBENCH_HARNESS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The GPU, and sharing it ---- */

/* Why there is no GPU to use, or NULL if there is one. */
const char* gpubench_gpu_absence(void);

/* A cudaStream_t that is ordered with the default stream. NULL without a GPU. */
void* gpubench_stream(void);

/* Why `bytes` more of GPU memory must not be allocated, with the numbers, or NULL if they fit. */
const char* gpubench_memory_refusal(size_t bytes);

/* Waits for the GPU, then rests until this program is back within its duty. Call it between the
 * pieces of a long set-up. It returns at once when the program is not paced. */
void gpubench_pace(void);

/* ---- Benches: begin, then for each case begin_case, measure..., end_case, then end ---- */

typedef enum gpubench_kind {
  GPUBENCH_GPU = 0,     /* only queues work on the stream */
  GPUBENCH_UNGATED = 1, /* uses the GPU and waits for it, so host time is part of the figure */
  GPUBENCH_CPU = 2      /* timed by the wall clock; runs without a GPU too */
} gpubench_kind;

/* A callback returns 0, or says why not with gpubench_explain and returns anything else. */
typedef int (*gpubench_step)(void* context, void* stream);
typedef int (*gpubench_check)(void* context, double* error);
void gpubench_explain(const char* reason);

typedef struct gpubench_variant {
  size_t size; /* sizeof(gpubench_variant), so that fields can be added */
  const char* name;
  int kind; /* a gpubench_kind */
  int baseline;
  double bytes, flops; /* of one launch; 0 if unknown */
  double tolerance;    /* the check passes if its error is at most this, so NaN fails */
  void* stream;
  void* context;
  gpubench_step launch;
  gpubench_step poison; /* optional: spoils the outputs, ahead of the launches that are checked */
  gpubench_step reset;  /* optional: restores what a launch consumes, ahead of each one, untimed */
  gpubench_check check; /* without one the variant fails */
} gpubench_variant;

/* Whether the user's filters let a case or a variant run. */
int gpubench_case_selected(const char* name);
int gpubench_variant_selected(const char* name);

/* `cases` counts the selected ones. */
void gpubench_begin(int cases);

/* The `key=value` words of `name` become the case's parameters. Returns 0 if the case cannot run,
 * which has then been reported. Call gpubench_end_case either way. */
int gpubench_begin_case(const char* name);

/* Checks the variant, times it, checks what the timed launches left, and reports it. */
void gpubench_measure(const gpubench_variant* variant);

/* Report a variant without measuring it. The name "" stands for the rest of the case. */
void gpubench_skip(const char* variant, int baseline, const char* reason);
void gpubench_fail(const char* variant, int baseline, const char* reason);

void gpubench_end_case(void);

/* The exit status: 1 if anything failed, 77 if nothing was timed, else 0. */
int gpubench_end(void);

#ifdef __cplusplus
}
#endif
#endif
