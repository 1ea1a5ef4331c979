package outbound

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/anpctl/anpctl/internal/bridge/nwp"
	"github.com/anpctl/anpctl/internal/wire"
)

// protoCodec speaks protobuf by a method's descriptor, with protobuf's own JSON mapping.
type protoCodec struct {
	method protoreflect.MethodDescriptor
	types  *dynamicpb.Types
}

func (protoCodec) name() string { return "proto" }

func (c protoCodec) encode(text []byte) ([]byte, error) {
	message := dynamicpb.NewMessage(c.method.Input())
	if err := (protojson.UnmarshalOptions{Resolver: c.types}).Unmarshal(text, message); err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}

func (c protoCodec) decode(data []byte) []byte {
	message := dynamicpb.NewMessage(c.method.Output())
	if err := (proto.UnmarshalOptions{Resolver: c.types}).Unmarshal(data, message); err != nil {
		return undecoded(data)
	}
	text, err := protojson.MarshalOptions{Resolver: c.types}.Marshal(message)
	if err != nil {
		return undecoded(data)
	}
	return wire.Compact(text)
}

// reflectMethod asks a server to describe a method. The two versions of reflection differ only in their path.
func reflectMethod(ctx context.Context, conn *grpc.ClientConn, service, method string) (protoCodec, error) {
	files, err := fetchFiles(ctx, conn, "v1", service)
	if status.Code(err) == codes.Unimplemented {
		files, err = fetchFiles(ctx, conn, "v1alpha", service)
	}
	if err != nil {
		return protoCodec{}, err
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(service + "." + method))
	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return protoCodec{}, fmt.Errorf("the service %s has no method %s", service, method)
	}
	return protoCodec{descriptor, dynamicpb.NewTypes(files)}, nil
}

// fetchFiles returns the file that declares a symbol, with all that it imports.
func fetchFiles(ctx context.Context, conn *grpc.ClientConn, version, symbol string) (*protoregistry.Files, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true},
		"/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo")
	if err != nil {
		return nil, err
	}
	f := fetcher{stream: stream, files: map[string]*descriptorpb.FileDescriptorProto{}}
	bySymbol := &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol}
	err = f.fetch(&reflection.ServerReflectionRequest{MessageRequest: bySymbol})
	for i := 0; err == nil && i < len(f.imports); i++ {
		if name := f.imports[i]; f.files[name] == nil {
			byName := &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: name}
			err = f.fetch(&reflection.ServerReflectionRequest{MessageRequest: byName})
		}
		if errors.Is(err, errUndescribed) {
			err = nil // servers often lack files that hold only options
		}
	}
	if err != nil {
		return nil, err
	}
	set := &descriptorpb.FileDescriptorSet{File: slices.Collect(maps.Values(f.files))}
	return protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(set)
}

var errUndescribed = errors.New("the server does not describe it")

type fetcher struct {
	stream  grpc.ClientStream
	files   map[string]*descriptorpb.FileDescriptorProto
	imports []string
	size    int
}

func (f *fetcher) fetch(request *reflection.ServerReflectionRequest) error {
	_ = f.stream.SendMsg(request) // RecvMsg gives the cause of a failure
	var response reflection.ServerReflectionResponse
	if err := f.stream.RecvMsg(&response); err != nil {
		return err
	}
	described := response.GetFileDescriptorResponse().GetFileDescriptorProto()
	if len(described) == 0 {
		return errUndescribed
	}
	for _, data := range described {
		if f.size += len(data); f.size > nwp.MaxAnswer {
			return nwp.AnswerTooLarge("the reflection service")
		}
		file := &descriptorpb.FileDescriptorProto{}
		if err := proto.Unmarshal(data, file); err != nil {
			return err
		}
		f.files[file.GetName()] = file
		f.imports = append(f.imports, file.GetDependency()...)
	}
	return nil
}
