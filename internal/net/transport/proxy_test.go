package transport

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"testing"
)

func TestAny2xxOpensATunnel(t *testing.T) {
	for status, opens := range map[int]bool{200: true, 204: true, 299: true, 302: false, 407: false} {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_, _ = http.ReadRequest(bufio.NewReader(far))
			fmt.Fprintf(far, "HTTP/1.1 %d Whatever\r\n\r\n", status)
		}()
		if err := requestTunnel(near, nil, "example.test:443"); (err == nil) != opens {
			t.Errorf("HTTP %d gave %v", status, err)
		}
	}
}
