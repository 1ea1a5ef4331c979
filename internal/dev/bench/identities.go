package main

import (
	"fmt"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/anpctl/anpctl/keys"
)

// addIdentities adds identities to the home, and returns their DIDs. A store writes one at a time and
// waits for the disk, so they are made in several stores and moved.
func (b *bench) addIdentities(count int) (dids []string, remove func()) {
	const stores = 32
	store, name := keys.OpenStore(b.path(b.home)), func(i int) string { return fmt.Sprint("member", i) }
	dids = make([]string, count)
	var adding errgroup.Group
	for first := range stores {
		adding.Go(func() error {
			scratch := keys.OpenStore(b.path(fmt.Sprint("scratch-", first)))
			for i := first; i < count; i += stores {
				identity := must(keys.NewIdentity(keys.Spec{Name: name(i)}))
				if err := scratch.Add(identity); err != nil {
					return err
				} else if err := os.Rename(scratch.Folder(name(i)), store.Folder(name(i))); err != nil {
					return err
				}
				dids[i] = identity.DID
			}
			return os.RemoveAll(b.path(fmt.Sprint("scratch-", first)))
		})
	}
	check(adding.Wait())
	return dids, func() {
		for i := range count {
			check(os.RemoveAll(store.Folder(name(i))))
		}
	}
}

// pair returns a bench with a new home and its endpoint, at whose address the identities alice and bob live.
func (b *bench) pair() (_ *bench, stop func()) {
	pair := *b
	pair.home = "pair"
	check(os.RemoveAll(b.path(pair.home)))
	endpoint, stop := pair.serve()
	for _, name := range []string{"alice", "bob"} {
		pair.once(anpctl("", 0, "keys", "new", name, "--domain", must(url.Parse(endpoint)).Host))
	}
	return &pair, stop
}

// manyIdentities shows that a command does not pay for the identities that it does not use.
func (b *bench) manyIdentities() {
	const limit = 1.4
	pair, stop := b.pair()
	defer stop()
	store := keys.OpenStore(b.path(pair.home))
	message := b.writeSigned("input", 1, small, must(store.Get("alice")))
	measure := func(round string) []cost {
		runs := b.size(20) * b.runs
		costs := pair.best(runs, anpctl(message, 1, "verify"), anpctl("", 1, "send", "bob", "hello"))
		adding := cost{time: time.Hour}
		for i := range runs {
			adding.time = min(adding.time, pair.once(anpctl("", 0, "keys", "new", fmt.Sprint(round, i))).time)
		}
		return append(costs, adding)
	}
	few, count := measure("early"), b.size(10_000)
	pair.addIdentities(count)
	many := measure("late")
	for i, name := range []string{"verify", "send", "keys new"} {
		ratio := many[i].time.Seconds() / few[i].time.Seconds()
		row(fmt.Sprintf("One `%s` with %s identities (baseline: with two)", name, grouped(count)), milliseconds(many[i]),
			milliseconds(few[i]), fmt.Sprintf("%.2f times as long", ratio), b.against("at most 1.4", ratio <= limit))
	}
}
