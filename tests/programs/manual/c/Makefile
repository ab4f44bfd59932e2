app: src/main.c src/parser.c
	$(CC) $(CFLAGS) $^ $(LDFLAGS) -o $@

check: app
	./app "(1 + 2) * 6 / 2"

clean:
	rm -f app
