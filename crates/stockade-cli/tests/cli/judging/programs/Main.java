// Reads a way to behave and N. The right answer is the sum of 1 to N. Every way ends by itself.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;

public class Main {
    static BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

    static long deep(long n) {
        return n == 0 ? 0 : n + deep(n - 1);
    }

    static void spin(double seconds) {
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < seconds * 1e9) {}
    }

    static void guess() throws Exception {
        long low = 1, high = 1000000;
        for (String reply = "?"; !reply.equals("=");) {
            long middle = (low + high) / 2;
            System.out.println(middle);
            reply = input.readLine();
            if (reply.equals("<")) high = middle - 1; else low = middle + 1;
        }
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            spin(0.5);
            return;
        }
        String[] words = input.readLine().split(" ");
        long n = Long.parseLong(words[1]), sum = n * (n + 1) / 2;
        var kept = new ArrayList<Object>();
        switch (words[0]) {
            case "guess": guess(); return;
            case "wrong": sum++; break;
            case "slow": spin(3); break;
            case "sleeping": Thread.sleep(20000); break;
            case "forking":
                for (int i = 0; i < 4; i++) new ProcessBuilder("java", "Main", "child").start().waitFor();
                break;
            case "hungry": for (int i = 0; i < 64; i++) kept.add(new byte[8 << 20]); break;
            case "flooding": for (int i = 0; i < 64; i++) System.out.write(new byte[1 << 20]); break;
            case "crashing": throw new IllegalStateException();
            case "recursive": sum = deep(n); break;
        }
        System.out.println(sum);
    }
}
