/* Works out an expression such as "(1 + 2) * 3". Returns 0 if `text` is not one. */
int evaluate(const char *text, long *value);
