/* Runs a JavaScript workload whose mix the argument picks. */
#include <stdio.h>
#include <string.h>

#include "quickjs.h"

static const char WORKLOAD[] =
    "const rows = Array.from({ length: 50 + seed }, (_, n) => ({ n, name: `row ${n * seed}` }));"
    "const jobs = ["
    "  () => rows.sort((a, b) => a.name.localeCompare(b.name)),"
    "  () => JSON.parse(JSON.stringify(rows)),"
    "  () => rows.map(row => row.name.replace(/(\\w+) (\\d+)/u, '$2 $1').toUpperCase()),"
    "  () => new Set(new Map(rows.map(row => [row.n % 7, row])).keys()),"
    "  () => rows.reduce((product, row) => product * BigInt(row.n + 1), 1n).toString(),"
    "  () => Float64Array.from(rows, row => Math.sin(row.n)).join(),"
    "  () => [...(function* () { for (const row of rows) yield new Date(row.n).toISOString(); })()],"
    "];"
    "jobs.forEach((job, index) => seed >> index & 1 && job());";

int main(int argc, char **argv) {
  char script[sizeof WORKLOAD + 64];
  snprintf(script, sizeof script, "const seed = %.9s; %s", argc > 1 ? argv[1] : "0", WORKLOAD);
  JSContext *context = JS_NewContext(JS_NewRuntime());
  return JS_IsException(JS_Eval(context, script, strlen(script), "workload", JS_EVAL_TYPE_GLOBAL));
}
