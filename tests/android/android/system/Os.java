package android.system;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

public final class Os {
    private static final Map<String, String> variables = new ConcurrentHashMap<>(System.getenv());

    public static String getenv(String name) {
        return variables.get(name);
    }

    public static void setenv(String name, String value, boolean overwrite) throws ErrnoException {
        if (overwrite || getenv(name) == null) {
            variables.put(name, value);
        }
    }
}
