import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import scala.Tuple2;

/** Spark's side of the benchmark. Usage: Peer words INPUT OUTPUT, or Peer knn K TRAIN TEST OUTPUT. */
public final class Peer {
  private static final int CORES = 2;

  public static void main(String[] args) {
    SparkConf conf = new SparkConf()
        .setAppName("peer")
        .setMaster("local[" + CORES + "]")
        .set("spark.ui.enabled", "false")
        .set("spark.driver.host", "127.0.0.1")
        .set("spark.driver.bindAddress", "127.0.0.1")
        .set("spark.log.level", "WARN")
        .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        // Splits as large as on HDFS, which lets the combiner do more.
        .set("spark.hadoop.fs.local.block.size", Integer.toString(128 << 20));
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      JavaRDD<String> result = args[0].equals("words")
          ? countWords(spark.textFile(args[1], CORES))
          : classify(spark, Integer.parseInt(args[1]), args[2], args[3]);
      result.saveAsTextFile(args[args.length - 1]);
    }
  }

  private static JavaRDD<String> countWords(JavaRDD<String> lines) {
    return lines.flatMapToPair(Peer::words).reduceByKey(Integer::sum, CORES).map(p -> p._1() + "\t" + p._2());
  }

  private static Iterator<Tuple2<String, Integer>> words(String line) {
    List<Tuple2<String, Integer>> words = new ArrayList<>();
    for (int i = 0; i < line.length(); i++) {
      int start = i;
      while (i < line.length() && inWord(line.charAt(i))) i++;
      if (i > start) words.add(new Tuple2<>(line.substring(start, i), 1));
    }
    return words.iterator();
  }

  private static boolean inWord(char c) {
    return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_';
  }

  private static JavaRDD<String> classify(JavaSparkContext spark, int k, String train, String test) {
    Broadcast<Model> model = spark.broadcast(new Model(spark.textFile(train).collect()));
    return spark.textFile(test, CORES).map(line -> line + "\t" + model.value().label(line, k));
  }

  /** The training set, with each coordinate in an array of its own so that the scan is vectorised. */
  public static final class Model implements Serializable {
    private final double[][] axes;
    private final int[] labels;
    private final String[] names;

    Model(List<String> lines) {
      List<String[]> rows = lines.stream().map(line -> line.split(",")).toList();
      int dimensions = rows.get(0).length - 1;
      names = rows.stream().map(row -> row[dimensions]).distinct().sorted().toArray(String[]::new);
      labels = rows.stream().mapToInt(row -> Arrays.binarySearch(names, row[dimensions])).toArray();
      axes = new double[dimensions][];
      Arrays.setAll(axes, d -> rows.stream().mapToDouble(row -> Double.parseDouble(row[d])).toArray());
    }

    String label(String line, int k) {
      int[] votes = new int[names.length];
      for (int label : nearest(line.split(","), k)) votes[label]++;
      int winner = 0;
      for (int i = 1; i < votes.length; i++) if (votes[i] > votes[winner]) winner = i;
      return names[winner];
    }

    private static final ThreadLocal<double[]> SCRATCH = new ThreadLocal<>();

    private double[] distances(String[] point) {
      if (SCRATCH.get() == null) SCRATCH.set(new double[labels.length]);
      double[] sums = SCRATCH.get();
      Arrays.fill(sums, 0);
      for (int d = 0; d < axes.length; d++) {
        double x = Double.parseDouble(point[d]);
        double[] axis = axes[d];
        for (int i = 0; i < sums.length; i++) sums[i] += (axis[i] - x) * (axis[i] - x);
      }
      return sums;
    }

    /** Gives the labels of the k nearest points, which it keeps in order by insertion. */
    private int[] nearest(String[] point, int k) {
      double[] all = distances(point);
      double[] best = new double[k];
      int[] found = new int[k];
      Arrays.fill(best, Double.POSITIVE_INFINITY);
      for (int i = 0; i < all.length; i++) {
        if (all[i] >= best[k - 1]) continue;
        int at = k - 1;
        for (; at > 0 && best[at - 1] > all[i]; at--) {
          best[at] = best[at - 1];
          found[at] = found[at - 1];
        }
        best[at] = all[i];
        found[at] = labels[i];
      }
      return found;
    }
  }
}
