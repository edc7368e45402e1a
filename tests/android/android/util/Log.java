package android.util;

public final class Log {
    public static int i(String tag, String message) {
        System.err.println(message);
        return 0;
    }
}
