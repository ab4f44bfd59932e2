// Functions with the names that compilers give their copies and pieces.
__attribute__((noinline)) void copy(void) __asm__("work.constprop.0");
__attribute__((noinline)) void piece(void) __asm__("work.part.0");
void copy(void) {}
void piece(void) {}
void work(void) { piece(); }

int main(void) {
  work();
  copy();
}
