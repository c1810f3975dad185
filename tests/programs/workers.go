// Adds numbers on several goroutines, sleeps, and runs a child.
package main

// #include <unistd.h>
import "C"

import (
	"fmt"
	"os/exec"
)

func add(limit int, sums chan int) {
	sum := 0
	for i := 0; i < limit; i++ {
		sum += i % 7
	}
	C.usleep(1000)
	sums <- sum
}

func main() {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go add(100000000, sums)
	}
	said, _ := exec.Command("echo", "from a child").Output()
	fmt.Println(<-sums+<-sums+<-sums+<-sums, string(said))
}
