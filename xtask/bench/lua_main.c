/* Runs the script named by the first argument, passing it the second. */
#include <stdio.h>

#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  int failed = luaL_loadfile(lua, argv[1]);
  if (!failed) {
    lua_pushstring(lua, argv[2]);
    failed = lua_pcall(lua, 1, 0, 0);
  }
  if (failed) fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  lua_close(lua);
  return failed;
}
