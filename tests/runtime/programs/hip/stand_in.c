/* A libamdhip64 for machines without a GPU. It is as strict as the source of AMD's: it copies only
 * within a symbol that was resolved, and aborts where that aborts.
 *
 * GPUS       The architectures of the devices, with commas between.
 * TRACE      If set, prints each call, and each load of linked code onto a device.
 * LAX        If set, copies any range, and unpacks code at any time.
 * BROKEN     If set, copies nothing.
 * LANES      A library that runs kernels. Without one, a launch of N blocks adds to each function
 *            of its code object, but those named *_idle: N * (1 + I * the length of its name) to
 *            counter I, and N / 2 to each uniform counter. */

#ifndef _WIN32
#include <dlfcn.h>
#include <unistd.h>
#else
#include <process.h>
#include <windows.h>
#endif

#include "code_object.h"
#include "hip.h"

enum { INVALID_VALUE = 1, INVALID_SYMBOL = 13, NO_DEVICE = 100, NO_BINARY = 209, NOT_FOUND = 500 };
enum { MOST_DEVICES = 8, SLOTS = 1 << 15 };

typedef struct {
  const char *image;
  Code *on[MOST_DEVICES];
  int gone;
} Binary;

/* A kernel or a variable. */
typedef struct {
  const void *key;
  Binary *binary;
  char *name;
} Item;

typedef struct {
  Code *code;
  const char *name;
  int device, blocks, bound;
} Work;

static char *architectures[MOST_DEVICES];
static int devices, current, tracing, lax, broken, user, waiting, loaded;
static Item items[SLOTS];
static Work queue[64];
static Code *codes[64];
static hipLaunchParams pushed;

__attribute__((constructor)) static void start(void) {
  char *list = strdup(getenv("GPUS") ? getenv("GPUS") : "");
  for (char *name = strtok(list, ","); name; name = strtok(0, ",")) architectures[devices++] = name;
  tracing = !!getenv("TRACE"), lax = !!getenv("LAX"), broken = !!getenv("BROKEN"), user = getpid();
}

#define TRACE (tracing && puts(__func__))
#define ENTER TRACE; if (!devices) return NO_DEVICE

static Item *item_of(const void *key) {
  for (size_t slot = (size_t)key / 8 * 40503;; slot++)
    if (!items[slot % SLOTS].key || items[slot % SLOTS].key == key) return &items[slot % SLOTS];
}

/* AMD's hip_fatbin.cpp unpacks through a static map, which it makes on first use. */
static int has_map, map_is_destroyed;
static void destroy_map(void) { map_is_destroyed = 1; }
static void use_map(void) {
  if (!has_map++) atexit(destroy_map);
  REQUIRE(lax || !map_is_destroyed, "code is unpacked after HIP's static objects were destroyed");
}

/* On Windows a thread of HIP's does the copies, and ExitProcess ends it before DLLs are told. */
#ifdef _WIN32
static HANDLE worker;
static DWORD WINAPI idle(void *unused) { return Sleep(INFINITE), 0; }
static void start_worker(void) { worker = worker ? worker : CreateThread(0, 0, idle, 0, 0, 0); }
static int worker_is_dead(void) { return worker && WaitForSingleObject(worker, 0) == WAIT_OBJECT_0; }
#else
static void start_worker(void) {}
static int worker_is_dead(void) { return 0; }
#endif

static Code *code_on(Binary *binary, int device) {
  REQUIRE(!binary->gone, "the code has been unregistered");
  if (!binary->on[device] && binary->image) {
    use_map();
    if (tracing) printf("load onto %d\n", device);
    binary->on[device] = load(binary->image, architectures[device]);
    if (binary->on[device]) codes[loaded++] = binary->on[device];
  }
  return binary->on[device];
}

static void *variable(void *code, const char *name) {
  return ((Code *)code)->memory + (*slot_of(code, name))->address;
}

static void run(Work work) {
  Code *code = work.code;
#ifndef _WIN32
  if (getenv("LANES")) {
    void (*lanes)(const char *, int, int, int, void *(*)(void *, const char *), void *) =
        dlsym(dlopen(getenv("LANES"), RTLD_NOW), "run_lanes");
    int wave = strncmp(architectures[work.device], "gfx9", 4) ? 32 : 64;
    return lanes(work.name, work.blocks, work.bound, wave, variable, code);
  }
#endif
  for (const Symbol *symbol = code->symbols; symbol < code->symbols + code->count; symbol++) {
    const char *name = code->names + symbol->name;
    uint64_t *counters = (uint64_t *)(code->memory + symbol->address);
    for (size_t index = 0; index < symbol->size / 8 && !strstr(name, "_idle"); index++) {
      if (!strncmp(name, "__profc_", 8)) counters[index] += work.blocks * (1 + index * strlen(name + 8));
      if (!strncmp(name, "__llvm_prf_unifcnt_", 19)) counters[index] += work.blocks / 2;
    }
  }
}

static int device_of(void *stream) { return stream >= STREAM_OF(0) ? (size_t)stream - (size_t)STREAM_OF(0) : current; }

static int launch(Item *kernel, int blocks, void **arguments, void *stream) {
  Work work = {code_on(kernel->binary, device_of(stream)), kernel->name, device_of(stream), blocks,
               *(int *)arguments[0]};
  if (!work.code) return NO_BINARY;
  start_worker();
  stream ? (void)(queue[waiting++] = work) : run(work);
  return 0;
}

static int resolve(Code *code, const char *name, void **address, size_t *size) {
  const Symbol *symbol = *slot_of(code, name);
  if (!symbol) return NOT_FOUND;
  /* Backwards, so that resolving it again costs nothing. */
  for (size_t byte = symbol->size; byte-- && !code->resolved[symbol->address];)
    code->resolved[symbol->address + byte] = symbol->size - byte;
  if (address) *address = (void *)((uint64_t)(code->memory + symbol->address) | ON_DEVICE);
  if (size) *size = symbol->size;
  return 0;
}

static int resolve_linked(const void *key, void **address, size_t *size) {
  Item *item = item_of(key);
  if (!item->key || item->binary->gone) return INVALID_SYMBOL;
  Code *code = code_on(item->binary, current);
  if (!code) return NO_BINARY;
  REQUIRE(!resolve(code, item->name, address, size), "a registered variable is not in the code");
  return 0;
}

static int load_module(void **module, const char *image) {
  Binary *binary = *module = calloc(1, sizeof *binary);
  codes[loaded] = binary->on[current] = load(image, architectures[current]);
  return codes[loaded] ? loaded++, 0 : NO_BINARY;
}

static void drop(Binary *binary) {
  for (int device = 0; device < devices; device++)
    if (binary->on[device]) binary->on[device]->size = 0;
  binary->gone = 1;
}

void *__hipRegisterFatBinary(const char **wrapper) {
  Binary *binary = calloc(1, sizeof *binary);
  binary->image = wrapper[1];
  return TRACE, binary;
}
void __hipRegisterFunction(Binary *binary, const void *key, char *host_name, char *name) {
  TRACE, *item_of(key) = (Item){key, binary, strdup(name)};
}
void __hipRegisterVar(Binary *binary, const void *key, char *host_name, char *name) {
  TRACE, *item_of(key) = (Item){key, binary, strdup(name)};
}
void __hipUnregisterFatBinary(Binary *binary) { TRACE, drop(binary); }

int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream) {
  return pushed = (hipLaunchParams){0, grid, block, 0, shared, stream}, 0;
}
int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
  return *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream, 0;
}

int hipGetDeviceCount(int *count) { ENTER; return *count = devices, 0; }
int hipGetDevice(int *device) { ENTER; return *device = current, 0; }
int hipSetDevice(int device) { ENTER; return device < devices ? current = device, 0 : INVALID_VALUE; }
int hipGetStreamDeviceId(void *stream) {
  TRACE;
  REQUIRE(stream != LEGACY_STREAM, "the legacy stream is no pointer");
  /* AMD's has no current device before a thread's first call. */
  return stream ? device_of(stream) : -1;
}
int hipStreamGetDevice(void *stream, int *device) { ENTER; return *device = device_of(stream), 0; }

#ifdef HIP_5
int hipGetDeviceProperties(char *out, int device) { ENTER; return !strcpy(out + 396, architectures[device]); }
#else
int hipGetDevicePropertiesR0600(char *out, int device) { ENTER; return !strcpy(out + 1160, architectures[device]); }
#endif

int hipDeviceSynchronize(void) {
  ENTER;
  REQUIRE(user == getpid(), "HIP is used after a fork");
  int kept = 0;
  for (int index = 0; index < waiting; index++)
    queue[index].device == current ? run(queue[index]) : (void)(queue[kept++] = queue[index]);
  return waiting = kept, 0;
}

int hipGetSymbolAddress(void **address, const void *key) { ENTER; return resolve_linked(key, address, 0); }
int hipGetSymbolSize(size_t *size, const void *key) { ENTER; return resolve_linked(key, 0, size); }

int hipMemcpy(void *to, const void *from, size_t size, int kind) {
  ENTER;
  if (worker_is_dead()) return !memset(to, 0, size);
  for (int index = 0; index < loaded && kind == 2 && !broken; index++) {
    Code *code = codes[index];
    size_t offset = ((uint64_t)from ^ ON_DEVICE) - (uint64_t)code->memory;
    if (offset < code->size && (lax || size <= code->resolved[offset]))
      return !memcpy(to, code->memory + offset, size);
  }
  return INVALID_VALUE;
}

int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream) {
  ENTER;
  return launch(item_of(kernel), grid.x, arguments, stream);
}
int hipExtLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                       void *stream, void *start, void *stop, int flags) {
  ENTER;
  return flags == 1 ? launch(item_of(kernel), grid.x, arguments, stream) : INVALID_VALUE;
}
int hipLaunchKernelExC(const hipLaunchConfig_t *how, const void *kernel, void **arguments) {
  ENTER;
  return launch(item_of(kernel), how->grid.x, arguments, how->stream);
}
int hipExtLaunchMultiKernelMultiDevice(hipLaunchParams *list, int count, unsigned flags) {
  ENTER;
  return launch(item_of(list->kernel), list->grid.x, list->arguments, list->stream);
}
int hipHccModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                             unsigned block_y, unsigned block_z, size_t shared, void *stream,
                             void **arguments, void **extra, void *start, void *stop) {
  ENTER;
  return launch(function, x / block_x, arguments, stream);
}
int hipGetFuncBySymbol(void **function, const void *kernel) { ENTER; return *function = item_of(kernel), 0; }
/* A graph is one `hipLaunchParams`. */
int hipGraphLaunch(void *graph, void *stream) {
  ENTER;
  hipLaunchParams *node = graph;
  return launch(item_of(node->kernel), node->grid.x, node->arguments, stream);
}

int hipModuleLoad(void **module, const char *path) { ENTER; return load_module(module, read_file(path)); }
int hipModuleLoadData(void **module, const void *image) { ENTER; return load_module(module, image); }
int hipModuleLoadDataEx(void **module, const void *image, unsigned count, void *options, void **values) {
  ENTER;
  return load_module(module, image);
}
int hipModuleUnload(void *module) { ENTER; return drop(module), 0; }
int hipModuleGetGlobal(void **address, size_t *size, Binary *module, const char *name) {
  ENTER;
  REQUIRE(code_on(module, current), "the module belongs to another device");
  return resolve(module->on[current], name, address, size);
}
int hipModuleGetFunction(void **function, void *module, const char *name) {
  ENTER;
  *(Item *)(*function = malloc(sizeof(Item))) = (Item){0, module, strdup(name)};
  return 0;
}
int hipModuleLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                          void **arguments, void **extra) {
  ENTER;
  return launch(function, x, arguments, stream);
}
