package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/net/transport"
	"github.com/anpctl/anpctl/internal/wire"
	"github.com/anpctl/anpctl/internal/wire/nps"
)

// callGRPC sends one message and collects every message of the answer. It speaks protobuf to a
// server that describes the method through reflection, and the JSON codec to any other.
func (c *call) callGRPC(ctx context.Context) (answer, error) {
	service, method, _ := strings.Cut(strings.TrimPrefix(c.url.Path, "/"), "/")
	if service == "" || method == "" {
		return answer{}, refused("its path must be /package.Service/Method")
	}
	choice := strings.ToLower(c.extra("codec").Text())
	if choice != "" && choice != "json" && choice != "proto" {
		return answer{}, invalidTarget(`extras.codec must be "json" or "proto"`)
	}
	var dialErr atomic.Pointer[error] // gRPC keeps only its text
	conn, err := c.connectGRPC(&dialErr)
	if err != nil {
		return answer{}, err
	}
	defer conn.Close()
	ctx = metadata.NewOutgoingContext(ctx, toMetadata(c.header))

	var messages codec = jsonCodec{}
	var reflectErr error
	if choice != "json" {
		if reflected, err := reflectMethod(ctx, conn, service, method); err == nil {
			messages = reflected
		} else {
			reflectErr = err
		}
	}
	if _, final := errors.AsType[*nps.Error](reflectErr); final {
		return answer{}, reflectErr
	}
	got, err := answer{}, reflectErr
	if choice != "proto" || reflectErr == nil {
		got, err = c.invoke(ctx, conn, messages)
	}
	if cause := dialErr.Load(); cause != nil && err != nil {
		return answer{}, *cause
	}
	if got.failure != nil && got.failure.Status == nps.Internal && reflectErr != nil {
		got.failure.Message += " (sent as application/grpc+json, because reflection failed: " +
			status.Convert(reflectErr).Message() + ")"
	}
	return got, err
}

func (c *call) connectGRPC(dialErr *atomic.Pointer[error]) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if c.url.Scheme == "https" {
		security = credentials.NewTLS(&tls.Config{RootCAs: c.config.Roots})
	}
	return grpc.NewClient("passthrough:///"+transport.HostPort(c.url),
		grpc.WithTransportCredentials(security), grpc.WithNoProxy(), grpc.WithUserAgent(c.header.Get("User-Agent")),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(nwp.MaxAnswer)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := c.dial(ctx, "tcp", address)
			if err != nil {
				dialErr.Store(&err)
			}
			return conn, err
		}))
}

func (c *call) invoke(ctx context.Context, conn *grpc.ClientConn, messages codec) (answer, error) {
	text := firstOf(c.extra("grpc_message", "message", "body"), c.params.Get("grpc_message")).Raw()
	if text == nil {
		text = c.remainder()
	}
	request, err := messages.encode(text)
	if err != nil {
		return answer{}, nps.Errorf(nps.CodeParamsInvalid, "the message does not fit the method: %v", err)
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, c.url.Path,
		grpc.ForceCodec(bytesCodec(messages.name())))
	if err != nil {
		return answer{}, err
	}
	_ = stream.SendMsg(&request) // RecvMsg gives the cause of a failure
	got := answer{anchor: "nps://bridge/grpc-json-response/v1"}
	var received [][]byte
	for {
		var message []byte
		if err = stream.RecvMsg(&message); err != nil {
			break
		}
		decoded := messages.decode(message)
		if got.size += len(decoded); got.size > nwp.MaxAnswer {
			return answer{}, nwp.AnswerTooLarge(c.url.Host)
		}
		received = append(received, decoded)
	}
	if ctx.Err() != nil {
		return answer{}, ctx.Err()
	}
	ending, endingText := status.New(codes.OK, ""), []byte("null")
	if err != io.EOF {
		ending = status.Convert(err)
		endingText = wire.Quote(ending.Message())
		failure := nps.Errorf(nps.CodeUpstreamFailed, "the endpoint answered %s: %s", ending.Code(), ending.Message())
		got.failure = cmp.Or(nps.ParseError(ending.Message()), failure.WithStatus(nps.FromGRPC(int(ending.Code()))))
	}
	header, _ := stream.Header()
	trailers := fromMetadata(stream.Trailer())
	trailers.Set("Grpc-Status", strconv.Itoa(int(ending.Code())))
	got.record = append(head{http.StatusOK, fromMetadata(header)}.members(got.failure == nil),
		wire.SetText("grpc_status", trailers.Get("Grpc-Status")), wire.Set("grpc_message", endingText),
		wire.Set("trailers", headerObject(trailers)), wire.Set("messages", nwp.Array(received...)))
	return got, nil
}

func toMetadata(header http.Header) metadata.MD {
	md := metadata.MD{}
	for name, values := range header {
		md.Append(name, values...)
	}
	md.Delete("user-agent")
	return md
}

func fromMetadata(md metadata.MD) http.Header {
	header := http.Header{}
	for name, values := range md {
		for _, value := range values {
			if strings.HasSuffix(name, "-bin") {
				value = base64.StdEncoding.EncodeToString([]byte(value))
			}
			header.Add(name, value)
		}
	}
	return header
}

// codec turns JSON into a method's messages, and back.
type codec interface {
	name() string // the subtype in application/grpc+name
	encode(text []byte) ([]byte, error)
	decode(message []byte) []byte // a message that it cannot read becomes a base64 string
}

type jsonCodec struct{}

func (jsonCodec) name() string { return "json" }

func (jsonCodec) encode(text []byte) ([]byte, error) { return text, nil }

func (jsonCodec) decode(message []byte) []byte {
	if value, err := wire.Parse(message); err == nil {
		return value.Raw()
	}
	return undecoded(message)
}

func undecoded(message []byte) []byte { return wire.Quote(base64.StdEncoding.EncodeToString(message)) }

// bytesCodec lets messages through the library as they are, under a content subtype.
type bytesCodec string

func (c bytesCodec) Name() string { return string(c) }

func (bytesCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (bytesCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
