package dev.hexlift;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The Hexagon version of each chip. A test holds this table to that of `hexlift soc`. */
final class Chips {
    static final int NONE = -1;
    static final int UNKNOWN = 0;

    // A version, and then its chips.
    private static final String[] ROWS = {
        "68 SM8350 SM7325 SA8295 SA8540 QCM6490 QCS6490",
        "69 SM8450 SM8475 SM7450 SM7475 SXR2230P",
        "73 SM8550 QCM8550 QCS8550 SA8255 SA8650 SA8775 QCS9100 QCS9075 SC8380XP X1E80100 "
                + "SC8340XP SSG2115P SSG2125P SXR1230P QCM6690 QCS6690 SM6450 SM7550 SM7675 SM7750 "
                + "SM8635",
        "75 SM8650 SA7255 QCS8300 QCS8275 QCS8625",
        "79 SM8750 SXR2330P",
        "81 SM8850 SM8845 SAR2230P SA8797 SW6100 SC8480XP",
        "85 SM8975 SM8950",
    };

    private Chips() {}

    /** Takes Build.SOC_MANUFACTURER and Build.SOC_MODEL, which are "unknown" where unset. */
    static int hexagonVersion(String maker, String model) {
        // A suffix such as -AB is a speed grade, and a P marks the same chip with no modem.
        String name = model.trim().toUpperCase(Locale.ROOT).replaceFirst("-.*", "");
        for (String row : ROWS) {
            List<String> words = Arrays.asList(row.split(" "));
            List<String> chips = words.subList(1, words.size());
            if (chips.contains(name) || chips.contains(name.replaceFirst("P$", ""))) {
                return Integer.parseInt(words.get(0));
            }
        }
        return maker.trim().matches("(?i)qti|qualcomm.*|unknown|") ? UNKNOWN : NONE;
    }
}
