package main

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/anpctl/anpctl/internal/home"
)

// inbox shows that the size of an inbox costs nothing.
func (b *bench) inbox() {
	header("Messages in the inbox", "`inbox --last 10`", "`listen -n 1`, whole process")
	url, stop := b.serve()
	defer stop()
	b.receive(url, 10)
	for _, size := range []int{10, b.size(1_000_000)} {
		b.growInbox(size)
		start := cost{time: time.Hour}
		for range 5 * b.runs {
			start.time = min(start.time, b.receive(url, 1).time)
		}
		last := b.best(5*b.runs, anpctl("", 10, "inbox", "-i", "bob", "--last", "10"))[0]
		row(grouped(size), milliseconds(last), milliseconds(start))
	}
}

func (b *bench) listInbox(count int) cost {
	url, stop := b.serve()
	defer stop()
	b.receive(url, min(count, 10))
	b.growInbox(count)
	return b.best(b.runs, anpctl("", count, "inbox", "-i", "bob"))[0]
}

// receive sends messages to bob, and times the listener that takes them.
func (b *bench) receive(url string, count int) cost {
	b.once(anpctl(b.writeSigned("input", count, small, b.signers...), count, "call", "--endpoint", url))
	return b.once(anpctl("", count, "listen", "-i", "bob", "--count", fmt.Sprint(count), url))
}

// growInbox fills bob's inbox with copies of its first ten messages, since receiving a million takes minutes.
func (b *bench) growInbox(size int) {
	db := must(sql.Open("sqlite", filepath.Join(home.Dir(b.path(b.home)).Inbox(b.bob.DID), "inbox.db")))
	defer db.Close()
	must(db.Exec(fmt.Sprintf(`PRAGMA journal_mode = OFF;
		BEGIN;
		CREATE TEMP TABLE copies AS WITH RECURSIVE n(id) AS (SELECT max(id) + 1 FROM messages
			UNION ALL SELECT id + 1 FROM n WHERE id < %d) SELECT id, id %% 10 + 1 AS original FROM n WHERE id <= %[1]d;
		INSERT INTO messages (id, stored, state, read, local, peer, message_id)
			SELECT c.id, stored, state, read, local, peer, printf('msg-%%032d', c.id)
			FROM copies c CROSS JOIN messages m ON m.id = original;
		INSERT INTO frames SELECT c.id, frame FROM copies c CROSS JOIN frames f ON f.id = original;
		INSERT INTO seen SELECT CAST(printf('%%016d', id) AS BLOB), id FROM copies;
		COMMIT;
		PRAGMA journal_mode = WAL`, size)))
}
