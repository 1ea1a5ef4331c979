package cmd

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAtNowKeepsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at atFlag
		if err := at.Set("now"); err != nil {
			t.Fatal(err)
		}
		clock := at.clock()
		time.Sleep(time.Hour)
		if !clock().Equal(time.Now()) {
			t.Errorf("at %v, proofs are judged at %v", time.Now(), clock())
		}
	})
}
