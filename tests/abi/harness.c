/* Scenarios for test_isolation.py. Each prints one line of `name=number` facts.
 *
 *     harness keys|nokeys FOLDER
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Spreads the key over registers and frame, counts down, and gives word 0 + word 1 of the key.
 * While it counts, *out is 0xAA. With no rounds at all it fails, with the key still spread. */
typedef int mix_fn(const uint8_t *key, uint64_t rounds, uint64_t *out);
static mix_fn *mix, *mix_none, *mix_concurrent, *mix_ssbd, *mix_gate, *mix_kill;
static int (*copy)(const uint8_t *, size_t, uint8_t, uint8_t *, size_t *);
static void *(*p_alloc)(size_t);
static int (*p_write)(void *, const void *, size_t), (*p_random)(void *, size_t);
static void (*p_free)(void *);

static const char *folder;
static uint8_t *key, masked[32]; /* the key is never here, only its complement */
static uint64_t answer;
static int foreign_key = -1;
static volatile long wrong, handled, stop;

static void fact(const char *name, long value) { printf(" %s=%ld", name, value); }

static void *open_copy(int n) {
    char path[4096];
    snprintf(path, sizeof path, "%s/libprobe%d.so", folder, n);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) fprintf(stderr, "%s\n", dlerror()), exit(2);
    return library;
}

static void load(void) {
    void *library = open_copy(0);
#define FIND(pointer, name) *(void **)&pointer = dlsym(library, "probe_" name)
    FIND(mix, "mix"), FIND(mix_none, "none"), FIND(mix_concurrent, "concurrent");
    FIND(mix_ssbd, "ssbd"), FIND(mix_gate, "gate"), FIND(mix_kill, "kill"), FIND(copy, "copy");
    FIND(p_alloc, "protected_alloc"), FIND(p_write, "protected_write");
    FIND(p_random, "protected_random"), FIND(p_free, "protected_free");
}

static void make_key(void) {
    key = p_alloc(32);
    for (int i = 0; i < 32; i++) {
        masked[i] = random();
        volatile uint8_t byte = ~masked[i];
        p_write(key + i, (void *)&byte, 1);
        if (i < 16) answer += (uint64_t)byte << 8 * (i % 8);
    }
}

static void check(mix_fn *f, uint64_t rounds) {
    uint64_t out = 0;
    if (f(key, rounds, &out) || out != answer) __sync_fetch_and_add(&wrong, 1);
}

static int readable(const void *address) {
    static __thread int ends[2];
    char byte;
    if (!ends[1] && pipe(ends)) exit(2);
    return write(ends[1], address, 1) == 1 && read(ends[0], &byte, 1) == 1;
}

/* How often a word of the key occurs in [start, end), outside the key itself. */
static long count(const uint8_t *start, const uint8_t *end) {
    long found = 0;
    for (const uint8_t *at = start; at + 8 <= end; at++) {
        if (((uintptr_t)at % 4096 == 0 || at == start) && !readable(at)) {
            at += 4095 - (uintptr_t)at % 4096;
            continue;
        }
        if ((uintptr_t)at % 4096 > 4088 || (at >= key && at < key + 32)) continue;
        for (int word = 0; word < 4; word++)
            found += (*(volatile uint64_t *)at ^ ((volatile uint64_t *)masked)[word]) == ~0ul;
    }
    return found;
}

static long scan(void) {
    long found = 0;
    char line[4500], permissions[5];
    uint8_t *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%p-%p %4s", &start, &end, permissions) == 3 && permissions[1] == 'w')
            found += count(start, end);
    fclose(maps);
    return found;
}

/* Calls far down the stack, where the scan will not tread, and then saves every register. */
static struct { _Alignas(64) uint8_t vectors[16384]; uint64_t words[16]; } saved;
static uint8_t *deep;
static __attribute__((noinline)) int call_and_save(mix_fn *f, const uint8_t *with, uint64_t rounds) {
    static uint64_t out;
    deep = alloca(100000);
    int status = f(with, rounds, &out);
    __asm__ volatile(".set n, 0\n"
                     ".irp r, rax,rcx,rdx,rbx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\n"
                     "mov %%\\r, saved+16384+n(%%rip)\n.set n, n+8\n.endr\n"
                     "mov %%eax, %0; mov $0xe7, %%eax; xor %%edx, %%edx; xsave saved(%%rip)"
                     : "=&r"(status) : "a"(status) : "rdx", "memory");
    return status;
}

static void on_tick(int signal) {
    __asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15"); /* so that it pushes them */
    handled++;
}
static void on_tick_call_in(int signal) { handled++, check(mix, 10); }

static void tick(void (*handler)(int), int flags, long microseconds) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags | SA_RESTART};
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void residue(void) {
    mix_fn *isolated[] = {mix, mix_concurrent, mix_gate};
    long found = 0;
    for (int i = 0; i < 3; i++)
        for (int rounds = 0; rounds < 2; rounds++) {
            wrong += call_and_save(isolated[i], key, rounds) != (rounds ? 0 : 16);
            found += scan();
        }
    fact("isolated", found);
    key = malloc(32);
    for (int i = 0; i < 32; i++) ((volatile uint8_t *)key)[i] = ~((volatile uint8_t *)masked)[i];
    call_and_save(mix_none, key, 1);
    fact("registers", count((uint8_t *)&saved, (uint8_t *)(&saved + 1)));
    fact("unisolated", scan());
}

/* One signal in the middle of a call, on the ordinary stack or on the alternate one. */
static void interrupt(mix_fn *f, int flags) {
    for (uint64_t rounds = 1 << 20, before = handled; handled < before + 3; rounds *= 2) {
        before = handled;
        tick(on_tick, flags, 2000);
        call_and_save(f, key, rounds);
        tick(on_tick, flags, 0);
    }
}

static void signals(int flags) {
    stack_t alternate = {.ss_sp = malloc(65536), .ss_size = 65536};
    uint8_t *top = (uint8_t *)alternate.ss_sp + alternate.ss_size;
    sigaltstack(&alternate, NULL);
    interrupt(mix, flags);
    fact("isolated", scan());
    key = malloc(32);
    for (int i = 0; i < 32; i++) ((volatile uint8_t *)key)[i] = ~((volatile uint8_t *)masked)[i];
    interrupt(mix_none, flags);
    fact("unisolated", flags ? count(alternate.ss_sp, top) : count(deep - 40000, deep));
}
static void signal_residue(void) { signals(0); }
static void alternate_residue(void) { signals(SA_ONSTACK); }

/* The signal comes as a system call in the body returns, as it may after `ct.random_bytes`. */
static void system_call_residue(void) {
    stack_t alternate = {.ss_sp = malloc(65536), .ss_size = 65536};
    long found = 0;
    /* Whether this kernel would report it or not, let nothing be heard through rseq. */
    ((uint64_t *)dlsym(open_copy(0), "ctpy_state_v1"))[2] = 0;
    sigaltstack(&alternate, NULL);
    tick(on_tick, SA_ONSTACK, 0);
    for (int i = 0; i < 20; i++) {
        check(mix_kill, 1);
        found += count(alternate.ss_sp, (uint8_t *)alternate.ss_sp + alternate.ss_size) > 0;
    }
    fact("handled", handled), fact("calls_with_residue", found);
}

static long locked_kib(void) {
    long locked = -1;
    char line[256];
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file)) sscanf(line, "VmLck: %ld", &locked);
    fclose(file);
    return locked;
}

static void forked(void) {
    long keys = locked_kib();
    check(mix, 1), check(mix_gate, 1);
    fact("frames", locked_kib() - keys);
    dlclose(open_copy(1)); /* its hook must go with it */
    if (!fork()) fact("child", locked_kib()), check(mix, 1), _exit(wrong);
    int status;
    wait(&status), wrong += status;
}

/* As systemd's SystemCallFilter=@system-service does, kill the process for using a key. */
static void forbid_keys(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pkey_alloc, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pkey_mprotect, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    wrong += prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    wrong += prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static void filtered(void) { check(mix, 1), fact("key_read", readable(key)); }

static void *work(void *calls) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    for (long i = 0; i < (long)calls || !handled; i++) check(i % 8 ? mix : mix_concurrent, 5000);
    return NULL;
}

static void run_threads(int n, pthread_attr_t *attributes, long calls) {
    pthread_t threads[100];
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    tick(on_tick_call_in, 0, getenv("SLOW") ? 20000 : 100);
    for (int i = 0; i < n; i++) pthread_create(threads + i, attributes, work, (void *)calls);
    for (int i = 0; i < n; i++) pthread_join(threads[i], NULL);
    fact("handled", handled);
}
static void threads(void) { run_threads(100, NULL, 200); }

/* Below the first stack lies other data, with no guard. Below the second, a guard and then data. */
static void small_stacks(void) {
    long damaged = 0;
    for (int size = 64 << 10; size > 16 << 10; size -= 36 << 10) {
        uint8_t *memory = mmap(0, 65536 + size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pthread_attr_t attributes;
        memset(memory, 0x55, 65536);
        if (size < 64 << 10) mprotect(memory + 61440, 4096, PROT_NONE);
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, memory + 65536, size);
        handled = 0;
        run_threads(1, &attributes, 2000);
        for (int i = 0; i < (size < 64 << 10 ? 61440 : 65536); i++) damaged += memory[i] != 0x55;
    }
    fact("damaged", damaged);
}

static volatile uint64_t shared_out;
static volatile long saw_key, saw_draft, looks, bypass_off;
static pid_t caller;
static void *spy(void *unused) {
    char path[64], text[4096];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", caller);
    for (; !stop; looks++) {
        int file = open(path, O_RDONLY);
        text[read(file, text, sizeof text - 1)] = 0;
        close(file);
        bypass_off += strstr(text, "thread mitigated") != NULL;
        saw_key += readable(key), saw_draft += shared_out == 0xAA;
    }
    return NULL;
}

static void spy_on(mix_fn *f) {
    pthread_t thread;
    caller = gettid(), stop = saw_draft = looks = bypass_off = 0;
    pthread_create(&thread, NULL, spy, NULL);
    for (int i = 0; i < 5 || looks < 200; i++) wrong += f(key, 1 << 22, (uint64_t *)&shared_out) != 0;
    stop = 1;
    pthread_join(thread, NULL);
}

static void other_thread(void) {
    spy_on(mix), fact("drafts", saw_draft);
    spy_on(mix_concurrent), fact("concurrent_drafts", saw_draft);
    fact("key_read", saw_key);
}

static void store_bypass(void) {
    int before = prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0, 0, 0);
    fact("controllable", before == (PR_SPEC_PRCTL | PR_SPEC_ENABLE));
    spy_on(mix_ssbd), fact("off_during", bypass_off);
    fact("restored", before == prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0, 0, 0));
}

static int faults(volatile uint8_t *address) {
    int status;
    if (!fork()) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(*address & 0);
    }
    wait(&status);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

static void memory(void) {
    int status;
    check(mix, 1);
    fact("read_faults", faults(key)), fact("overrun_faults", faults(key + 32));
    fact("underrun_faults", faults(key + 32 - 4097));
    if (!fork()) check(mix, 1), _exit(wrong);
    wait(&status), fact("child", status);
    uint64_t out[2];
    for (int i = 0; i < 2; i++) wrong += p_random(key, 32) || mix(key, 1, out + i);
    fact("random_differs", out[0] != out[1]);
    fact("refusals", !p_alloc(-1) + (p_write(0, key, 1) == 1) + (p_random(0, 1) == 1));
    p_free(key), p_free(NULL), p_free(p_alloc(0));
    fact("freed_faults", faults(key));
}

static void no_mlock(void) {
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0});
    if (!geteuid() && setuid(65534)) fact("still_root", 1);
    answer = 0, make_key(), check(mix, 1), check(mix_concurrent, 1);
}

static void libraries(void) {
    for (int rights = 0; rights < 4; rights++) {
        if (foreign_key >= 0) pkey_set(foreign_key, rights);
        for (int n = 0; n < 20; n++) check((mix_fn *)dlsym(open_copy(n), "probe_mix"), 1);
        wrong += foreign_key >= 0 && pkey_get(foreign_key) != rights;
    }
    long left = 0;
    while (pkey_alloc(0, 0) >= 0) left++;
    fact("keys_left", left);
}

static long resident_pages(void) {
    long size, pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    wrong += fscanf(file, "%ld %ld", &size, &pages) != 2;
    fclose(file);
    return size + pages;
}

static void flat(void) {
    check(mix, 1), resident_pages();
    long before = resident_pages();
    for (int i = 0; i < (getenv("SLOW") ? 1000 : 1000000); i++) check(mix, 1);
    for (int i = 0; i < (getenv("SLOW") ? 100 : 5000); i++) p_free(p_alloc(32));
    fact("grown", resident_pages() - before);
}

static void arguments(void) {
    uint8_t in[8] = "abcdefg", out[16], blank[16];
    size_t room = 8, little = 7, huge = -1;
    memset(out, 0x55, 16), memset(blank, 0x55, 16);
    fact("null", copy(NULL, 8, 0, out, &room)), fact("null_out", copy(in, 8, 0, NULL, &room));
    fact("null_length", copy(in, 8, 0, out, NULL)), fact("short", copy(in, 8, 0, out, &little));
    fact("long", copy(in, -1, 0, out, &huge)), fact("range", copy(in, 8, 1, out, &room));
    fact("overlap", copy(out + 7, 8, 0, out, &room));
    fact("length_overlap", copy(in, 8, 0, (uint8_t *)&room, &room));
    fact("untouched", !memcmp(out, blank, 16) && room == 8 && huge == -1ul), fact("needed", little);
    fact("empty", copy(NULL, 0, 0, NULL, &little) || little);
    fact("fine", copy(in, 8, 0, out, &huge) || huge != 8 || memcmp(in, out, 8) || out[8] != 0x55);
}

static void required(void) {
    uint64_t out;
    fact("status", mix(masked, 1, &out)), fact("unisolated", mix_none(masked, 1, &out));
    fact("allocated", p_alloc(1) != NULL);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    struct { const char *name; void (*run)(void); } cases[] = {
        CASE(residue), CASE(signal_residue), CASE(alternate_residue), CASE(threads),
        CASE(small_stacks), CASE(other_thread), CASE(store_bypass), CASE(memory), CASE(no_mlock),
        CASE(libraries), CASE(flat), CASE(arguments), CASE(required), CASE(system_call_residue),
        CASE(forked), CASE(filtered),
    };
    folder = argv[2];
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int status;
        printf("%s", cases[i].name);
        if (!fork()) {
            foreign_key = pkey_alloc(0, 0);
            if (!strcmp(argv[1], "nokeys")) while (pkey_alloc(0, 0) >= 0) {}
            if (cases[i].run == required) setenv("CTPY_REQUIRE_MPK", "1", 1);
            if (cases[i].run == filtered) setenv("CTPY_MPK", "0", 1), forbid_keys();
            load();
            if (cases[i].run != required) make_key();
            cases[i].run();
            fact("wrong", wrong);
            _exit(0);
        }
        wait(&status);
        fact("exit", status), puts("");
    }
}
