/* Runs some SQL in memory. The argument picks which, and 0 only opens the database. */
#include "sqlite3.c"

static const char *const QUERIES[] = {
    "create index by_name on item(name); select count(*) from item where name like 'a%'",
    "select kind, sum(price), group_concat(name) from item group by kind having count(*) > 1",
    "select a.id from item a join item b on a.kind = b.id where a.price > b.price order by 1 desc",
    "update item set price = price * 1.1 where id % 3 = 0; delete from item where price < 9",
    "select rank() over (partition by kind order by price), json_object('n', name) from item",
    "select date('2020-01-01', id || ' days'), printf('%.2f', price), hex(name) from item",
    "begin; alter table item add note; insert into item(note) select name from item; rollback",
};

int main(int argc, char **argv) {
  int seed = argc > 1 ? atoi(argv[1]) : 0;
  sqlite3 *db;
  int failed = sqlite3_open(":memory:", &db);
  if (seed > 0) {
    char *fill = sqlite3_mprintf(
        "create table item(id integer primary key, kind, name, price);"
        "with recursive n(i) as (values(1) union all select i + 1 from n where i < %d)"
        "insert into item select i, i %% 7, char(97 + i %% 26) || i, i * 37 %% 101 from n",
        20 + seed);
    failed |= sqlite3_exec(db, fill, 0, 0, 0);
    sqlite3_free(fill);
  }
  for (unsigned query = 0; query < sizeof QUERIES / sizeof *QUERIES; query++)
    if (seed >> query & 1) failed |= sqlite3_exec(db, QUERIES[query], 0, 0, 0);
  return failed | sqlite3_close(db);
}
