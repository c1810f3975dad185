/** Prints its pid, and computes until it is told to stop. It then takes a while to shut down. */
public class Endless {
    static volatile long total;

    static void add() {
        for (long i = 0; i < 100_000; i++) total += i % 7;
    }

    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> java.util.concurrent.locks.LockSupport.parkNanos(500_000_000)));
        System.out.println(ProcessHandle.current().pid());
        while (true) add();
    }
}
