package inbox

import (
	"fmt"
	"os"
	"syscall"
)

// fileID is what no program can give a copy of a file. NTFS gives a new file an index that none has had.
func fileID(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	err = syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return fmt.Sprint(info.VolumeSerialNumber, info.FileIndexHigh, info.FileIndexLow), err
}
