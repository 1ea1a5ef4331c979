// Package ingress is the Go code for nwp_ingress.proto. To make it again, put protoc on the PATH and run
//
//	go install google.golang.org/protobuf/cmd/protoc-gen-go
//	go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1
//	go generate ./internal/bridge/grpcserver/ingress
package ingress

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative nwp_ingress.proto
