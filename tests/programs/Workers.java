import java.util.stream.LongStream;

/** Adds numbers on several threads, and runs a child. */
public class Workers {
    public static void main(String[] args) throws Exception {
        System.out.println(LongStream.range(0, 50_000_000).parallel().map(n -> n % 7).sum());
        System.exit(new ProcessBuilder("sh", "-c", "echo from a child; exit 3").inheritIO().start().waitFor());
    }
}
