// Preloaded into every process of a build step. It passes each call on to the C library, and
// appends what was asked to the file that GPUBENCH_TRACE names. trace.py reads that file.
//
// A record is four texts, each ended by a NUL: its kind, the program, a detail and the subject.
// Compilers call some of these functions between vfork and exec, so nothing here allocates.

#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LOWEST_LOG_DESCRIPTOR = 700 };  // above those that scripts choose for themselves

static char log_path[PATH_MAX], executable[PATH_MAX];
static long log_descriptor = -1;

static char* variable(const char* name) {
  size_t length = strlen(name);
  for (char** entry = environ; entry && *entry; ++entry)
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=') return *entry + length + 1;
  return NULL;
}

static void open_log(void) {
  if (!*log_path && variable("GPUBENCH_TRACE")) {
    snprintf(log_path, sizeof log_path, "%s", variable("GPUBENCH_TRACE"));
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof executable - 1);
  }
  long opened = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND);
  log_descriptor = syscall(SYS_fcntl, opened, F_DUPFD_CLOEXEC, LOWEST_LOG_DESCRIPTOR);
  syscall(SYS_close, opened);
}

static int append(const char* kind, const char* detail, const char* subject) {
  const char* texts[] = {kind, basename(executable), detail, subject};
  struct iovec parts[4];
  long size = 0;
  for (int i = 0; i < 4; ++i) {
    parts[i] = (struct iovec){(void*)texts[i], strlen(texts[i]) + 1};
    size += parts[i].iov_len;
  }
  return syscall(SYS_writev, log_descriptor, parts, 4) == size;
}

// A log that lacks a record must not pass for a whole one, so it is removed.
static void record(const char* kind, const char* detail, const char* subject) {
  int saved = errno;
  errno = 0;
  int whole = append(kind, detail, subject);
  if (!whole && errno == EBADF) {  // the first record, or the program has closed what it inherited
    open_log();
    whole = append(kind, detail, subject);
  }
  if (!whole) syscall(SYS_unlinkat, AT_FDCWD, log_path, 0);
  errno = saved;
}

// The subject is the absolute path, and the detail its signature as storage/hashing.py writes it.
static void record_path(const char* kind, long folder, const char* path) {
  if (!path || !*path) return;
  int saved = errno;
  char base[PATH_MAX] = "", full[2 * PATH_MAX], signature[96] = "";
  if (*path != '/' && (int)folder == AT_FDCWD) {
    syscall(SYS_getcwd, base, sizeof base);
  } else if (*path != '/') {
    snprintf(full, sizeof full, "/proc/self/fd/%d", (int)folder);
    syscall(SYS_readlinkat, AT_FDCWD, full, base, sizeof base - 1);
  }
  snprintf(full, sizeof full, "%s%s%s", base, *path == '/' ? "" : "/", path);
  struct stat status;
  if (!syscall(SYS_newfstatat, folder, path, &status, 0))
    snprintf(signature, sizeof signature, "%lu:%ld:%ld:%ld", status.st_ino, status.st_size,
             status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
             status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec);
  record(kind, signature, full);
  errno = saved;
}

static void record_process(const char* kind, long pid, const char* path) {
  char number[24];
  snprintf(number, sizeof number, "%ld", pid);
  record(kind, number, path);
}

// Takes the first folder off a list such as PATH, and puts `name` in it.
static int next_candidate(const char** folders, const char* name, char path[PATH_MAX]) {
  if (!*folders) return 0;
  int length = strcspn(*folders, ":");
  snprintf(path, PATH_MAX, "%.*s%s%s", length, *folders, length ? "/" : "", name);
  *folders = (*folders)[length] ? *folders + length + 1 : NULL;
  return 1;
}

// Defines `name` to do `before`, and then call the C library's. Every argument of these functions
// is a pointer or an integer, so they are passed on as they lie in their registers.
typedef long Function(long, long, long, long, long, long);
#define REAL(name)                                             \
  ({                                                           \
    static Function* real;                                     \
    real ? real : (real = (Function*)dlsym(RTLD_NEXT, #name)); \
  })
#define DEFINE(name)                     \
  Function traced_##name __asm__(#name); \
  long traced_##name(long a, long b, long c, long d, long e, long f)
#define TRACE(name, before)              \
  DEFINE(name) {                         \
    before;                              \
    return REAL(name)(a, b, c, d, e, f); \
  }
#define TRACE_WITH_64(name, before) TRACE(name, before) TRACE(name##64, before)
#define LOOK(kind, folder, path) record_path(kind, folder, (const char*)(path))

// Files

static void opening(long folder, long path, long flags) {
  int writes = (flags & O_ACCMODE) == O_WRONLY || flags & O_TRUNC;
  if (!writes) LOOK(flags & O_DIRECTORY ? "list" : "read", folder, path);
  if (writes || flags & O_CREAT) LOOK("write", folder, path);
}

TRACE_WITH_64(open, opening(AT_FDCWD, a, b))
TRACE_WITH_64(openat, opening(a, b, c))
TRACE(__open_2, opening(AT_FDCWD, a, b))
TRACE(__open64_2, opening(AT_FDCWD, a, b))
TRACE(__openat_2, opening(a, b, c))
TRACE(__openat64_2, opening(a, b, c))
TRACE_WITH_64(fopen, LOOK(*(char*)b == 'r' ? "read" : "write", AT_FDCWD, a))
TRACE_WITH_64(freopen, LOOK(*(char*)b == 'r' ? "read" : "write", AT_FDCWD, a))

TRACE_WITH_64(creat, LOOK("write", AT_FDCWD, a))
TRACE(rename, LOOK("write", AT_FDCWD, b))
TRACE(renameat, LOOK("write", c, d))
TRACE(renameat2, LOOK("write", c, d))
TRACE(link, LOOK("write", AT_FDCWD, b))
TRACE(linkat, LOOK("write", c, d))
TRACE(symlink, LOOK("write", AT_FDCWD, b))
TRACE(symlinkat, LOOK("write", b, c))

TRACE_WITH_64(stat, LOOK("probe", AT_FDCWD, a))
TRACE_WITH_64(fstatat, LOOK("probe", a, b))
TRACE(statx, LOOK("probe", a, b))
TRACE(access, LOOK("probe", AT_FDCWD, a))
TRACE(eaccess, LOOK("probe", AT_FDCWD, a))
TRACE(euidaccess, LOOK("probe", AT_FDCWD, a))
TRACE(faccessat, LOOK("probe", a, b))

TRACE(opendir, LOOK("list", AT_FDCWD, a))
TRACE_WITH_64(scandir, LOOK("list", AT_FDCWD, a))

TRACE(chdir, LOOK("resolve", AT_FDCWD, a))
TRACE_WITH_64(lstat, LOOK("resolve", AT_FDCWD, a))
TRACE(readlink, LOOK("resolve", AT_FDCWD, a))
TRACE(__readlink_chk, LOOK("resolve", AT_FDCWD, a))
TRACE(readlinkat, LOOK("resolve", a, b))
TRACE(__realpath_chk, LOOK("resolve", AT_FDCWD, a))
TRACE(canonicalize_file_name, LOOK("resolve", AT_FDCWD, a))

// NVIDIA's tools call stat by these older names, which some C libraries hide from dlsym.
#define OLD_STAT(name, kind, folder, path, status, flags)        \
  DEFINE(name) {                                                 \
    LOOK(kind, folder, path);                                    \
    return syscall(SYS_newfstatat, folder, path, status, flags); \
  }                                                              \
  Function traced_##name##64 __asm__(#name "64") __attribute__((alias(#name)));
OLD_STAT(__xstat, "probe", AT_FDCWD, b, c, 0)
OLD_STAT(__lxstat, "resolve", AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
OLD_STAT(__fxstatat, "probe", b, c, d, e)

// For realpath, dlsym may give the version of 2002, which refuses to allocate its result.
DEFINE(realpath) {
  return b ? traced___realpath_chk(a, b, PATH_MAX, d, e, f)
           : traced_canonicalize_file_name(a, b, c, d, e, f);
}

// The environment, the date, and other machines

DEFINE(getenv) {
  record("variable", "", (char*)a);
  return (long)variable((char*)a);
}
TRACE(secure_getenv, record("variable", "", (char*)a))

TRACE(localtime, record("date", "", ""))
TRACE(localtime_r, record("date", "", ""))
TRACE(ctime, record("date", "", ""))

TRACE(connect, record("connect", "", ""))

// Programs. Each that is launched must report that it has started, or it was not traced.

static const char* on_path(const char* name, char path[PATH_MAX]) {
  if (strchr(name, '/')) return name;
  const char* folders = variable("PATH") ? variable("PATH") : "/bin:/usr/bin";
  while (next_candidate(&folders, name, path)) {
    struct stat status;
    LOOK("probe", AT_FDCWD, path);
    if (!syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) && S_ISREG(status.st_mode) &&
        !syscall(SYS_faccessat, AT_FDCWD, path, X_OK))
      return path;
  }
  return name;
}

static long replacing(Function* real, const char* path, long name, long arguments, long env) {
  LOOK("resolve", AT_FDCWD, path);
  record_process("launch", getpid(), path);
  long result = real(name, arguments, env, 0, 0, 0);
  record_process("fail", getpid(), path);
  return result;
}

DEFINE(execve) { return replacing(REAL(execve), (char*)a, a, b, c); }
DEFINE(execv) { return traced_execve(a, b, (long)environ, d, e, f); }
DEFINE(execvpe) {
  char path[PATH_MAX];
  return replacing(REAL(execvpe), on_path((char*)a, path), a, b, c);
}
DEFINE(execvp) { return traced_execvpe(a, b, (long)environ, d, e, f); }

#define WITH_LISTED_ARGUMENTS(name, call, env)                          \
  int traced_##name(const char* path, ...) __asm__(#name);              \
  int traced_##name(const char* path, ...) {                            \
    va_list list;                                                       \
    int count = 1;                                                      \
    for (va_start(list, path); va_arg(list, char*);) ++count;           \
    va_end(list);                                                       \
    char* arguments[count];                                             \
    va_start(list, path);                                               \
    for (int i = 0; i < count; ++i) arguments[i] = va_arg(list, char*); \
    char** chosen = env;                                                \
    va_end(list);                                                       \
    return call((long)path, (long)arguments, (long)chosen, 0, 0, 0);    \
  }
WITH_LISTED_ARGUMENTS(execl, traced_execve, environ)
WITH_LISTED_ARGUMENTS(execlp, traced_execvpe, environ)
WITH_LISTED_ARGUMENTS(execle, traced_execve, va_arg(list, char**))

#define SPAWN(name, resolved)                           \
  DEFINE(name) {                                        \
    const char* path = resolved;                        \
    pid_t own, *child = a ? (pid_t*)a : &own;           \
    LOOK("resolve", AT_FDCWD, path);                    \
    int error = REAL(name)((long)child, b, c, d, e, f); \
    if (!error) record_process("launch", *child, path); \
    return error;                                       \
  }
SPAWN(posix_spawn, (char*)b)
SPAWN(posix_spawnp, on_path((char*)b, (char[PATH_MAX]){0}))

// Shared libraries, which the loader opens without the C library

static int record_library(struct dl_phdr_info* library, size_t size, void* unused) {
  char path[PATH_MAX];
  const char* folders = variable("LD_LIBRARY_PATH");
  if (!strchr(library->dlpi_name, '/')) return 0;
  LOOK("probe", AT_FDCWD, library->dlpi_name);
  while (next_candidate(&folders, basename(library->dlpi_name), path))
    LOOK("probe", AT_FDCWD, path);
  return 0;
}

__attribute__((destructor)) static void record_libraries(void) {
  dl_iterate_phdr(record_library, NULL);
}
TRACE(dlclose, record_libraries())

__attribute__((constructor)) static void start(int count, char** arguments) {
  record_process("start", getpid(), (char*)getauxval(AT_EXECFN));
  LOOK("resolve", AT_FDCWD, getauxval(AT_EXECFN));
  LOOK("probe", AT_FDCWD, executable);  // for a script, its interpreter
  record_libraries();
  for (int i = 1; i < count; ++i) record("argument", "", arguments[i]);
}
